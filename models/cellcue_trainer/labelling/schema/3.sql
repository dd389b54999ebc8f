-- The recordings and journals in which each taught event is marked.
CREATE TABLE event_sources (
    id INTEGER PRIMARY KEY,
    event TEXT NOT NULL,               -- in lower case
    path TEXT NOT NULL,
    relative_path TEXT NOT NULL,       -- from the project's folder
    settings TEXT NOT NULL,            -- JSON: how it is read
    forgotten INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE event_marks (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL REFERENCES event_sources,
    position TEXT NOT NULL,
    seq INTEGER NOT NULL,
    x_px REAL NOT NULL,
    y_px REAL NOT NULL,
    kind TEXT NOT NULL,                -- mark, or an answer: yes, no or unsure
    clip BLOB,                         -- .npy: a trigger's frames, which its journal will drop
    clip_view TEXT,                    -- JSON: their scale and grey range
    made_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    withdrawn INTEGER NOT NULL DEFAULT 0
);

CREATE INDEX event_marks_by_frame ON event_marks (source, seq);
