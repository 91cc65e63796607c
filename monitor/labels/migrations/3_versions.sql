-- What the other versions of the model predicted for a record. The first prediction to arrive is in `records`.
CREATE TABLE predictions (
    id TEXT NOT NULL,
    model_version TEXT NOT NULL,    -- empty if the record names none
    prediction TEXT,
    decision TEXT NOT NULL,
    risk REAL NOT NULL,
    digest BLOB,
    body BLOB NOT NULL,
    PRIMARY KEY (id, model_version)
);
CREATE TRIGGER predictions_go_with_their_record AFTER DELETE ON records BEGIN
    DELETE FROM predictions WHERE id = old.id;
END;
ALTER TABLE records ADD COLUMN model_version TEXT NOT NULL DEFAULT '';
UPDATE records SET model_version = json_extract(CAST(body AS TEXT), '$.model_version')
    WHERE iif(json_valid(CAST(body AS TEXT)), json_type(CAST(body AS TEXT), '$.model_version') = 'text', 0);
CREATE TABLE versions (             -- of the model, as review messages named them. The newest are kept.
    model_version TEXT PRIMARY KEY,
    first_seen REAL NOT NULL,
    last_seen REAL NOT NULL,
    last_seq INTEGER NOT NULL,      -- of `records`, when it was last seen
    messages INTEGER NOT NULL
);
INSERT INTO versions
    SELECT model_version, min(scored_at), max(scored_at), max(seq), count(*) FROM records GROUP BY model_version
    ORDER BY max(seq) DESC LIMIT 200;
