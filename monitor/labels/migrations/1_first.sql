CREATE TABLE records (              -- review messages, in the order that they arrived
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    scored_at REAL NOT NULL,
    audit INTEGER NOT NULL,
    accepted INTEGER NOT NULL,
    urgency REAL NOT NULL,          -- the risk, plus 1 if out of distribution
    prediction TEXT,
    digest BLOB,                    -- of the features, to tell a replay from a reused id
    reused INTEGER NOT NULL DEFAULT 0,
    waiting INTEGER NOT NULL,       -- for a label
    body BLOB NOT NULL
);
CREATE INDEX records_by_age ON records (scored_at);
CREATE INDEX audits ON records (seq) WHERE audit;
CREATE INDEX queue ON records (audit, urgency, scored_at) WHERE waiting;
CREATE INDEX waiting_audits ON records (scored_at) WHERE waiting AND audit;
CREATE TABLE labels (               -- the latest word on each id. A NULL label was withdrawn.
    id TEXT PRIMARY KEY,
    label TEXT,
    reviewer TEXT,
    labeled_at REAL NOT NULL,
    position TEXT NOT NULL,         -- on the topic; it orders labels of the same instant
    body BLOB                       -- the message, if it brought its own features
);
CREATE INDEX labels_by_age ON labels (labeled_at);
CREATE TABLE erased (digest BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE offsets (topic TEXT, partition INTEGER, next INTEGER NOT NULL, PRIMARY KEY (topic, partition));
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
