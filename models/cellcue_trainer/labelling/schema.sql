-- Nothing that a user entered is ever deleted: marks are withdrawn and classes are redirected.

CREATE TABLE IF NOT EXISTS sources (
    id INTEGER PRIMARY KEY,
    fingerprint TEXT NOT NULL UNIQUE,  -- of the pixels, so that it holds when the files move
    path TEXT NOT NULL,
    relative_path TEXT NOT NULL,       -- from the project's folder
    settings TEXT NOT NULL             -- JSON: how it was last read and segmented
);

CREATE TABLE IF NOT EXISTS classes (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    slot INTEGER NOT NULL,             -- decides the key and the colour
    merged_into INTEGER REFERENCES classes
);

CREATE TABLE IF NOT EXISTS points (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL REFERENCES sources,
    image TEXT NOT NULL,               -- a position, a vignette's file or a journal's trigger
    seq INTEGER NOT NULL,
    x_px REAL NOT NULL,
    y_px REAL NOT NULL,
    fold_group TEXT NOT NULL,
    step_px REAL NOT NULL,             -- image pixels in one pixel of the vignette
    vignette BLOB NOT NULL,            -- .npy, float32 (C, H, W), in the camera's units
    UNIQUE (source, image, seq, x_px, y_px)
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
