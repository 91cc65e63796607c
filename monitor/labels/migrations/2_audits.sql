-- Audits are counted off in stretches of 100. state/audits.py says how these columns are used.
CREATE TABLE stretches (
    number INTEGER PRIMARY KEY,
    audits INTEGER NOT NULL DEFAULT 0,      -- that arrived, whether or not they are still stored
    reviews INTEGER NOT NULL DEFAULT 0,     -- records with the decision "review" that arrived meanwhile
    forgotten INTEGER NOT NULL DEFAULT 0,   -- skipped audits that are no longer stored
    last_audit_at REAL NOT NULL DEFAULT 0
);
CREATE TABLE traffic (                      -- all valid records of a stretch, as its audits tallied them
    stretch INTEGER, decision TEXT, records INTEGER NOT NULL, risk REAL NOT NULL, PRIMARY KEY (stretch, decision)
);
ALTER TABLE records ADD COLUMN decision TEXT NOT NULL DEFAULT 'review';
ALTER TABLE records ADD COLUMN risk REAL NOT NULL DEFAULT 0;
ALTER TABLE records ADD COLUMN stretch INTEGER NOT NULL DEFAULT -1;
ALTER TABLE records ADD COLUMN ticket REAL;                         -- of an audit: its random place in line
ALTER TABLE records ADD COLUMN asked INTEGER NOT NULL DEFAULT 0;    -- reviewers answered or skipped the audit
ALTER TABLE records ADD COLUMN thinned INTEGER NOT NULL DEFAULT 0;  -- the audit left the queue unanswered
ALTER TABLE records ADD COLUMN normal INTEGER NOT NULL DEFAULT 0;   -- an operator took the audit as normal
UPDATE records SET decision = iif(accepted, 'accept', 'review'), risk = iif(urgency > 1, urgency - 1, urgency),
                   stretch = numbered.stretch, ticket = seq * 2654435761 % 4294967296 / 4294967296.0
    FROM (SELECT seq AS own, (row_number() OVER (ORDER BY seq) - 1) / 100 AS stretch FROM records WHERE audit)
        AS numbered
    WHERE seq = numbered.own;
-- Format 1 handed audits out oldest first.
UPDATE records SET asked = 1
    FROM (SELECT stretch AS own, max(seq) AS reached FROM records JOIN labels USING (id) WHERE audit
          GROUP BY stretch) AS answered
    WHERE audit AND stretch = answered.own AND seq <= answered.reached;
INSERT INTO stretches (number, audits, last_audit_at)
    SELECT stretch, count(*), max(scored_at) FROM records WHERE audit GROUP BY stretch;
CREATE TABLE label_outbox (                 -- every label from the topic, until the history has it
    seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, label TEXT, reviewer TEXT, labeled_at REAL NOT NULL
);
CREATE INDEX audits_in_line ON records (ticket) WHERE waiting AND audit;
CREATE INDEX audits_not_asked ON records (stretch, ticket) WHERE audit AND NOT asked;
CREATE INDEX audits_asked ON records (stretch, seq) WHERE asked;
CREATE INDEX reviews_by_stretch ON records (stretch) WHERE decision = 'review';
CREATE INDEX normal_audits ON records (seq) WHERE normal;
