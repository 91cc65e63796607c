-- What the review desk keeps. Each table has a module in state/desk, which says how it is used.
CREATE TABLE answers (              -- all that was said of each record. `labels` has only what counts, from the topic.
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,             -- label, withdrawal, cannot_tell, second or skip
    label TEXT,
    reviewer TEXT NOT NULL,         -- empty if it is not known
    note TEXT,
    at REAL NOT NULL,
    via TEXT NOT NULL,              -- queue, record, label_studio or topic
    key TEXT,                       -- made up by whoever gave it, so that a retry counts once
    seconds REAL,                   -- how long the record was open
    novel INTEGER NOT NULL DEFAULT 0,   -- the class was added at the desk
    stands INTEGER NOT NULL DEFAULT 0,  -- it is the record's latest word
    undone INTEGER NOT NULL DEFAULT 0
);
INSERT INTO answers (id, kind, label, reviewer, at, via, stands)
    SELECT id, iif(label IS NULL, 'withdrawal', 'label'), label, coalesce(reviewer, ''), labeled_at, 'topic', 1
    FROM labels ORDER BY labeled_at;
CREATE UNIQUE INDEX answers_by_key ON answers (key) WHERE key NOT NULL;
CREATE INDEX answers_by_id ON answers (id);
CREATE INDEX answers_by_time ON answers (at);
CREATE INDEX answers_by_reviewer ON answers (reviewer, at);
CREATE INDEX answers_by_label ON answers (label, at);
CREATE INDEX answers_by_both ON answers (reviewer, label, at);
CREATE INDEX added_classes ON answers (label) WHERE novel AND stands;
CREATE INDEX undecided ON answers (at) WHERE kind = 'cannot_tell' AND stands;
CREATE INDEX skips ON answers (reviewer, at) WHERE kind = 'skip' AND NOT undone;
CREATE TABLE in_transit (           -- labels given at the desk, until they are read back from the topic
    seq INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, id TEXT NOT NULL, message BLOB NOT NULL, sent_at REAL
);
CREATE TABLE holds (                -- who has which record open
    seat TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, since REAL NOT NULL, until REAL NOT NULL, second INTEGER NOT NULL
);
CREATE TABLE second_opinions (
    id TEXT PRIMARY KEY,
    state TEXT NOT NULL,            -- wanted, agreed, disputed, settled, or unsure if the second could not tell
    at REAL NOT NULL,               -- of the latest of the two answers
    first_reviewer TEXT NOT NULL, first_label TEXT NOT NULL, second_reviewer TEXT, second_label TEXT
);
CREATE INDEX second_opinions_by_state ON second_opinions (state, at);
CREATE TABLE days (                 -- by the curator's calendar
    day TEXT PRIMARY KEY,
    answered INTEGER NOT NULL DEFAULT 0,
    expired INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE tasks (                -- records that went to Label Studio
    id TEXT UNIQUE,                 -- NULL once the task is to be deleted there
    task INTEGER UNIQUE,            -- NULL until Label Studio is known to have it
    open INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX open_tasks ON tasks (task) WHERE open;
CREATE INDEX waiting_reviews ON records (scored_at) WHERE waiting AND NOT audit;
CREATE TRIGGER the_desk_forgets_a_record AFTER DELETE ON records BEGIN
    DELETE FROM answers WHERE id = old.id;
    DELETE FROM holds WHERE id = old.id;
    DELETE FROM second_opinions WHERE id = old.id;
    DELETE FROM tasks WHERE id = old.id AND NOT open;
    UPDATE tasks SET id = NULL WHERE id = old.id;
END;
CREATE TRIGGER the_desk_forgets_a_label AFTER DELETE ON labels BEGIN
    DELETE FROM answers WHERE id = old.id;
END;
-- Earlier formats put a record that is out of distribution ahead of every risk.
UPDATE records SET urgency = urgency - 1
    WHERE urgency > 1 AND CASE WHEN json_valid(CAST(body AS TEXT))
                               THEN json_type(CAST(body AS TEXT), '$.expected_cost') IS NULL END;
