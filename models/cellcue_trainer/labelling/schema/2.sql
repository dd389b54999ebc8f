-- What each class was called before, so that `--class` still finds it.
CREATE TABLE former_names (
    class INTEGER NOT NULL REFERENCES classes,
    name TEXT NOT NULL
);

CREATE INDEX marks_by_tab ON marks (tab);
