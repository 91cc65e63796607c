ALTER TABLE records RENAME TO old_records;
ALTER TABLE predictions RENAME TO old_predictions;
ALTER TABLE versions RENAME TO old_versions;
ALTER TABLE days RENAME TO old_days;
ALTER TABLE tasks RENAME TO old_tasks;
ALTER TABLE erased RENAME TO old_erased;
ALTER TABLE offsets RENAME TO old_offsets;
ALTER TABLE facts RENAME TO old_facts;

CREATE TABLE records (seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, digest BIGINT NOT NULL, time
    DOUBLE, scored_at DOUBLE NOT NULL, rival DOUBLE, audit BOOLEAN DEFAULT 0 NOT NULL, accepted BOOLEAN DEFAULT 0 NOT
    NULL, normal BOOLEAN DEFAULT 0 NOT NULL, by_risk BOOLEAN DEFAULT 0 NOT NULL, by_ticket BOOLEAN DEFAULT 0 NOT NULL,
    urgency DOUBLE, seat TEXT, held_since DOUBLE, held_until DOUBLE, held_for_second BOOLEAN DEFAULT 0 NOT NULL,
    priority DOUBLE, due DOUBLE, block BIGINT, ticket DOUBLE, asked BOOLEAN DEFAULT 0 NOT NULL, early BOOLEAN DEFAULT
    0 NOT NULL, waiting BOOLEAN DEFAULT 0 NOT NULL, label TEXT, labeled_at DOUBLE, word BIGINT, brought BIGINT,
    undecided BOOLEAN DEFAULT 0 NOT NULL, dispute BIGINT, second_since DOUBLE, votes TEXT);
CREATE TABLE predictions (seq INTEGER NOT NULL, record BIGINT NOT NULL, id TEXT NOT NULL, digest BIGINT NOT NULL,
    model_version TEXT NOT NULL, prediction TEXT, decision TEXT NOT NULL, risk DOUBLE NOT NULL, body BLOB NOT NULL,
    PRIMARY KEY (seq));
CREATE TABLE label_log (seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, digest BIGINT NOT NULL, kind
    TEXT NOT NULL, label TEXT, reviewer TEXT NOT NULL, note TEXT, at DOUBLE NOT NULL, received DOUBLE NOT NULL, via
    TEXT NOT NULL, "key" TEXT, seconds DOUBLE, novel BOOLEAN DEFAULT 0 NOT NULL, reread BOOLEAN DEFAULT 0 NOT NULL,
    about BIGINT, record BIGINT, body BLOB);
CREATE TABLE outbox (entry BIGINT NOT NULL, destination TEXT NOT NULL, sent_at DOUBLE, PRIMARY KEY (entry,
    destination));
CREATE TABLE decisions (seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, digest BIGINT NOT NULL,
    verdict TEXT NOT NULL, time DOUBLE NOT NULL, deadline DOUBLE NOT NULL, stake DOUBLE, content BIGINT, may_be_shadow
    BOOLEAN DEFAULT 0 NOT NULL, is_case BOOLEAN DEFAULT 0 NOT NULL, record BIGINT, task BIGINT, answer TEXT,
    decided_by TEXT, reason TEXT, decided_at DOUBLE, sent BOOLEAN DEFAULT 0 NOT NULL);
CREATE TABLE blocks (number BIGINT NOT NULL, start DOUBLE NOT NULL, last DOUBLE NOT NULL, audits BIGINT DEFAULT 0 NOT
    NULL, reviews BIGINT DEFAULT 0 NOT NULL, forgotten BIGINT DEFAULT 0 NOT NULL, PRIMARY KEY (number));
CREATE TABLE totals (block BIGINT NOT NULL, model_version TEXT NOT NULL, decision TEXT NOT NULL, records BIGINT
    DEFAULT 0 NOT NULL, risk DOUBLE NOT NULL, PRIMARY KEY (block, model_version, decision));
CREATE TABLE versions (model_version TEXT NOT NULL, first_seen DOUBLE NOT NULL, last_seen DOUBLE NOT NULL, last_seq
    BIGINT DEFAULT 0 NOT NULL, messages BIGINT DEFAULT 0 NOT NULL, PRIMARY KEY (model_version));
CREATE TABLE days (day TEXT NOT NULL, answered BIGINT DEFAULT 0 NOT NULL, expired BIGINT DEFAULT 0 NOT NULL, PRIMARY
    KEY (day));
CREATE TABLE tasks (record BIGINT, task BIGINT, open BOOLEAN DEFAULT 0 NOT NULL);
CREATE TABLE erased (digest BLOB NOT NULL, PRIMARY KEY (digest));
CREATE TABLE offsets (topic TEXT NOT NULL, partition BIGINT NOT NULL, next BIGINT DEFAULT 0 NOT NULL, PRIMARY KEY
    (topic, partition));
CREATE TABLE facts (name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (name));

-- A reused id had taken its record out of the queue and the audit. It comes back, with a rival of unknown age.
INSERT INTO records (seq, id, digest, time, scored_at, rival, audit, accepted, normal, by_risk, by_ticket, urgency,
                     seat, held_since, held_until, held_for_second, block, ticket, asked, waiting)
    SELECT seq, id, coalesce(digest_of(body), 1), coalesce(time_of(body), scored_at), scored_at, iif(reused, 0, NULL),
           audit, accepted, normal, (decision = 'review' OR NOT audit) AND NOT thinned, audit AND NOT thinned, urgency,
           iif(seat = 'label-studio:' || id, 'label-studio:' || seq, seat), since, until, coalesce(second, 0),
           stretch, ticket, asked AND NOT reused, NOT thinned
    FROM old_records LEFT JOIN holds USING (id);
INSERT INTO predictions (record, id, digest, model_version, prediction, decision, risk, body)
    SELECT seq, old.id, records.digest, model_version, prediction, decision, risk, body
    FROM old_records AS old JOIN records USING (seq) ORDER BY seq;
INSERT INTO predictions (record, id, digest, model_version, prediction, decision, risk, body)
    SELECT seq, id, coalesce(digest_of(own.body), 1), own.model_version, own.prediction, own.decision, own.risk, own.body
    FROM old_predictions AS own JOIN old_records USING (id) ORDER BY own.rowid;

INSERT INTO answers (id, kind, label, reviewer, at, via, stands)
    SELECT id, iif(label IS NULL, 'withdrawal', 'label'), label, coalesce(reviewer, ''), labeled_at, 'topic', 1
    FROM labels WHERE id NOT IN (SELECT id FROM answers WHERE kind IN ('label', 'withdrawal'));
CREATE INDEX answers_by_id ON answers (id);
-- An answer at the desk was given to the stored record. One from the topic named only an id.
INSERT INTO label_log (seq, id, digest, kind, label, reviewer, note, at, received, via, key, seconds, novel, reread,
                       about, body)
    SELECT own.seq, id, iif(via = 'topic', 0, coalesce(records.digest, 0)), kind, own.label, own.reviewer, note,
           round(own.at + (row_number() OVER (PARTITION BY id, own.at ORDER BY own.seq) - 1) / 1e6, 6), own.at, via,
           key, seconds, novel, kind = 'label' AND stands AND second_opinions.state IS 'wanted',
           iif(kind = 'second', (SELECT max(seq) FROM answers WHERE id = own.id AND kind = 'label' AND seq < own.seq), NULL),
           iif(own.seq = (SELECT max(seq) FROM answers WHERE id = own.id AND kind IN ('label', 'withdrawal')),
               labels.body, NULL)
    FROM answers AS own LEFT JOIN old_records USING (id) LEFT JOIN (SELECT seq AS number, digest FROM records) AS records
        ON number = old_records.seq LEFT JOIN labels USING (id) LEFT JOIN second_opinions USING (id);
INSERT INTO label_log (id, digest, kind, reviewer, at, received, via, about)
    SELECT own.id, digest, 'undo', own.reviewer, own.at, own.at, own.via, seq
    FROM answers JOIN label_log AS own USING (seq) WHERE undone;
-- The history gets every label again, now with its digest and its place in the one order.
INSERT INTO outbox SELECT seq, 'history', NULL FROM label_log WHERE kind IN ('label', 'withdrawal');
INSERT INTO outbox SELECT answers.seq, 'topic', sent_at FROM answers JOIN in_transit USING (key);

INSERT INTO blocks
    SELECT number, max(coalesce(first, 0)) OVER (ORDER BY number), last_audit_at, audits, reviews, forgotten
    FROM stretches LEFT JOIN (SELECT block AS number, min(min(time, scored_at)) AS first FROM records GROUP BY block)
        USING (number);
INSERT INTO totals SELECT stretch, '', decision, records, risk FROM traffic;
INSERT INTO tasks SELECT seq, task, open FROM old_tasks LEFT JOIN old_records USING (id);
INSERT INTO facts SELECT name, iif(typeof(value) = 'blob', CAST(value AS TEXT), json_quote(value)) FROM old_facts;
INSERT INTO versions SELECT * FROM old_versions;
INSERT INTO days SELECT * FROM old_days;
INSERT INTO erased SELECT * FROM old_erased;
INSERT INTO offsets SELECT * FROM old_offsets;

DROP TABLE old_records;
DROP TABLE old_predictions;
DROP TABLE old_versions;
DROP TABLE old_days;
DROP TABLE old_tasks;
DROP TABLE old_erased;
DROP TABLE old_offsets;
DROP TABLE old_facts;
DROP TABLE answers;
DROP TABLE labels;
DROP TABLE label_outbox;
DROP TABLE in_transit;
DROP TABLE holds;
DROP TABLE second_opinions;
DROP TABLE stretches;
DROP TABLE traffic;

CREATE INDEX all_audits ON records (seq) WHERE audit = 1;
CREATE INDEX asked_audits ON records (block, seq) WHERE asked = 1;
CREATE INDEX case_line ON records (priority) WHERE priority IS NOT NULL;
CREATE INDEX disputes ON records (dispute) WHERE dispute IS NOT NULL;
CREATE INDEX labeled_by_age ON records (labeled_at) WHERE label IS NOT NULL;
CREATE INDEX labeled_by_block ON records (block) WHERE label IS NOT NULL AND by_risk = 1;
CREATE INDEX normal_records ON records (seq) WHERE normal = 1;
CREATE INDEX records_by_id ON records (id, time);
CREATE INDEX records_by_scoring ON records (scored_at);
CREATE INDEX risk_line ON records (urgency) WHERE waiting = 1 AND by_risk = 1;
CREATE UNIQUE INDEX seats ON records (seat) WHERE seat IS NOT NULL;
CREATE INDEX second_line ON records (second_since) WHERE second_since IS NOT NULL;
CREATE UNIQUE INDEX stand_ins ON records (id, digest) WHERE time IS NULL;
CREATE INDEX ticket_line ON records (ticket) WHERE waiting = 1 AND by_ticket = 1;
CREATE INDEX unasked_audits ON records (block, ticket) WHERE audit = 1 AND asked = 0;
CREATE INDEX undecided_records ON records (word) WHERE undecided = 1;
CREATE INDEX waiting_records ON records (by_ticket, scored_at) WHERE waiting = 1;
CREATE INDEX with_votes ON records (labeled_at) WHERE votes IS NOT NULL;
CREATE UNIQUE INDEX predictions_by_key ON predictions (id, digest, model_version);
CREATE INDEX predictions_by_record ON predictions (record);
CREATE INDEX log_by_both ON label_log (reviewer, label, at);
CREATE INDEX log_by_id ON label_log (id, digest, at);
CREATE INDEX log_by_key ON label_log ("key") WHERE "key" IS NOT NULL;
CREATE INDEX log_by_label ON label_log (label, at);
CREATE INDEX log_by_record ON label_log (record);
CREATE INDEX log_by_reviewer ON label_log (reviewer, at);
CREATE INDEX log_by_subject ON label_log (about) WHERE about IS NOT NULL;
CREATE INDEX log_by_time ON label_log (at);
CREATE INDEX log_of_new_classes ON label_log (label) WHERE novel = 1;
CREATE INDEX outbox_in_order ON outbox (destination, entry);
CREATE INDEX cases_by_content ON decisions (content) WHERE content IS NOT NULL;
CREATE INDEX decided_cases ON decisions (decided_at) WHERE is_case = 1;
CREATE UNIQUE INDEX decisions_by_key ON decisions (id, digest);
CREATE INDEX open_cases ON decisions (deadline) WHERE decided_by IS NULL;
CREATE INDEX open_cases_by_task ON decisions (task) WHERE decided_by IS NULL;
CREATE INDEX unsent_decisions ON decisions (seq) WHERE decided_by IS NOT NULL AND sent = 0;
CREATE UNIQUE INDEX tasks_by_number ON tasks (task);
CREATE UNIQUE INDEX tasks_by_record ON tasks (record);
CREATE INDEX tasks_still_open ON tasks (task) WHERE open = 1;
