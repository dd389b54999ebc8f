-- No answer is ever deleted: marks are withdrawn and classes are redirected.

-- The images of the project. The points do not depend on it.
CREATE TABLE IF NOT EXISTS sources (
    path TEXT NOT NULL,
    relative_path TEXT NOT NULL,       -- from the project's folder
    settings TEXT NOT NULL             -- JSON: how it was read and segmented
);

CREATE TABLE IF NOT EXISTS classes (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    slot INTEGER NOT NULL,             -- decides the key and the colour
    merged_into INTEGER REFERENCES classes
);

CREATE TABLE IF NOT EXISTS points (
    id INTEGER PRIMARY KEY,
    digest TEXT NOT NULL,              -- of the image's nuclear plane, wherever its file is
    x_px REAL NOT NULL,
    y_px REAL NOT NULL,
    source TEXT NOT NULL,              -- where the image was last seen, from the project's folder
    image TEXT NOT NULL,               -- a position, a vignette's file or a journal's trigger
    seq INTEGER NOT NULL,
    fold_group TEXT NOT NULL,
    step_px REAL NOT NULL,             -- image pixels in one pixel of the vignette
    is_to_scale INTEGER NOT NULL,      -- whether that came from a nucleus diameter
    channel_count INTEGER NOT NULL,
    UNIQUE (digest, x_px, y_px)
);

CREATE TABLE IF NOT EXISTS vignettes (
    point INTEGER PRIMARY KEY REFERENCES points,
    pixels BLOB NOT NULL               -- .npy, float32 (C, H, W), in the camera's units
);

CREATE TABLE IF NOT EXISTS marks (
    id INTEGER PRIMARY KEY,
    point INTEGER NOT NULL REFERENCES points,
    class INTEGER REFERENCES classes,  -- NULL for a skip
    guess INTEGER REFERENCES classes,  -- the model's answer before it saw this one
    mode TEXT NOT NULL,                -- how the cell was chosen
    tab TEXT NOT NULL,
    made_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    withdrawn INTEGER NOT NULL DEFAULT 0
);

CREATE INDEX IF NOT EXISTS marks_by_point ON marks (point);
