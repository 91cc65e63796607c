import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

import reference
from reference.core import InputError
from reference.measures.encoding.embeddings import Whitening
from reference.measures.encoding.vocabulary import Vocabulary, term_hashes
from reference.measures.network import Network
from reference.stats.risk_coverage import augrc
from tests.reference.samples import assert_finite, assert_same, fitted, warned

TOPICS = {
    "card": ["card", "cards", "pin", "chip"],
    "loan": ["loan", "borrow", "rate"],
    "app": ["app", "login", "crash"],
}
FILLER = ["my", "the", "please", "help", "with", "why", "today", "again", "is", "not"]


def tickets(rows, seed):
    """The model errs on a sixth at random, so only the text can tell."""
    random, names = np.random.default_rng(seed), np.array(list(TOPICS))
    truth = random.integers(3, size=rows)
    bodies = [" ".join([*random.choice(FILLER, 6), *random.choice(TOPICS[name], 2)]) for name in names[truth]]
    served = (truth + (random.random(rows) < 1 / 6)) % 3
    return pd.DataFrame({"body": bodies, "label": names[truth], "prediction": names[served]})


@pytest.fixture(scope="module")
def snapshot():
    return fitted(tickets(200, 0), text=["body"])


def test_free_text_finds_the_errors(snapshot):
    traffic = tickets(500, 1)
    wrong = (traffic.label != traffic.prediction).to_numpy()
    assert augrc(snapshot.score(traffic).risk, wrong) < 1.1 * augrc(1.0 * wrong, wrong)


def test_text_is_stored_and_scored_alike_in_any_batch(snapshot, tmp_path):
    snapshot.save(tmp_path)
    loaded, traffic = reference.load(tmp_path), tickets(10, 1)
    singles = [loaded.score(traffic[row : row + 1]) for row in range(len(traffic))]
    assert_same(sum(singles[1:], singles[0]), snapshot.score(traffic))


def test_odd_texts_are_reviewed_or_invalid_and_never_accepted(snapshot):
    odd = ["カードを紛失しました", "zzzz qqqq", "\ud800", "x" * 1_000_000, 12345, "", None, ["card"]]
    verdicts = snapshot.score({"body": odd, "prediction": ["card"] * len(odd)})
    assert verdicts.reasons["out_of_distribution"][:5].all()
    assert verdicts.decision[5:].tolist() == ["invalid"] * 3


def test_two_texts_work_beside_numbers_categories_and_gaps():
    known = tickets(90, 0).assign(
        age=np.arange(90) % 7, city=["Oslo", "Rome", None] * 30, subject=[None, "help me"] * 45
    )
    snapshot = fitted(known, text=["subject", "body"], distance="gower")
    assert snapshot.manifest.inputs.names == ["age", "city", "body", "subject"]
    assert set(snapshot.row_values("row:1")) == {"age", "city", "body", "subject"}
    assert_finite(snapshot.score(known))


def test_a_text_with_no_repeated_term_fits():
    known = pd.DataFrame({"body": [chr(0x4E00 + row) for row in range(20)], "label": ["a", "b"] * 10})
    assert_finite(fitted(known, text=["body"]).score(known))


def test_a_text_column_that_cannot_be_used_is_pointed_out():
    assert "If it is free text, pass --text" in warned(fitted(tickets(60, 0).assign(age=np.arange(60) % 7)))
    assert '"title" is ignored: it is empty' in warned(fitted(tickets(60, 0).assign(title=""), text=["body", "title"]))
    with pytest.raises(InputError, match="both free text and label"):
        fitted(tickets(60, 0), text=["label"])


def test_the_terms_are_the_words_their_pairs_and_their_pieces_hashed_for_good():
    def hashed(term, kind):
        value = 2166136261
        for letter in term:
            value = (value ^ ord(letter)) * 16777619 % 2**32
        return ((value ^ value >> 16) * 2 + kind) % 2**32

    pieces = [" my", "my ", " my ", " ñu", "ñu ", " ñu ", " ? "]
    expected = [hashed(term, 1) for term in ("my", "ñu", "?", "my ñu", "ñu ?")] + [hashed(term, 0) for term in pieces]
    assert sorted(term_hashes(np.array(["My\n Ñu?"], object))[0].tolist()) == sorted(expected)


def test_a_misspelt_word_stays_near_its_own():
    vocabulary = Vocabulary.fit(tickets(200, 0).body.to_numpy(object), seed=0)
    misspelt, meant, other = vocabulary.encode(np.array(["borow", "borrow", "login"], object))[0]
    assert misspelt @ meant > misspelt @ other + 0.3


@pytest.mark.parametrize("knows", ["embedding", "numbers"])
def test_an_embedding_counts_for_as_much_as_it_knows(knows):
    random, labels = np.random.default_rng(0), np.arange(600) % 2
    numbers, vectors = random.normal(size=(2, 600, 20))
    (vectors if knows == "embedding" else numbers)[:, :4] += 2 * labels[:, None] - 1
    frame = pd.DataFrame(numbers).add_prefix("x").assign(vector=list(vectors))
    alone = frame[["vector"]] if knows == "embedding" else frame.drop(columns="vector")
    together, best = (reference.measure(columns, labels)["kdn"].mean() for columns in (frame, alone))
    assert together < best + 0.02 < 0.2


def test_whitening_puts_rows_of_one_class_together():
    random, labels = np.random.default_rng(0), np.arange(400) % 2
    vectors = random.normal(size=(400, 8)) * ([0.3] + [3] * 7)
    vectors[:, 0] += 2 * labels

    def agreement(points):
        distances = np.linalg.norm(points[:, None] - points, axis=2) + 1e9 * np.eye(400)
        return np.mean(labels[distances.argmin(axis=1)] == labels)

    assert agreement(vectors) < 0.8 < 0.95 < agreement(Whitening.fit(vectors, labels).apply(vectors))
    assert Whitening.fit(vectors[:10], labels[:10]) is None


@pytest.mark.parametrize("present", [[0, 2], [0, 1, 3]])
def test_the_stored_network_gives_scikit_learns_probabilities(present, monkeypatch):
    points, seen, fit = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32), {}, MLPClassifier.fit
    monkeypatch.setattr(MLPClassifier, "fit", lambda self, X, y: seen.update(shares=fit(self, X, y).predict_proba(X)))
    shares = Network.fit(points, np.resize(present, 60), 4, np.arange(2), np.ones(3), seed=0).probabilities(points)
    np.testing.assert_allclose(shares[:, present], seen["shares"], atol=1e-5)


def test_a_fitted_rows_own_text_is_kept_for_reviewers_up_to_a_length(tmp_path):
    frame, training = tickets(60, 0), tickets(60, 1)
    frame.loc[1, "body"], training.loc[2, "body"] = "Grüße, " * 200, "my <b>card</b>"
    taught = training[["body"]], training.label
    reference.fit(frame[["body"]], frame.label, prediction=frame.prediction, text="body", training=taught).save(
        tmp_path
    )
    texts = [reference.load(tmp_path).row_values(name)["body"].value for name in ("row:3", "row:2", "training:row:3")]
    assert texts == [frame.body[2], frame.body[1][:499] + "…", "my <b>card</b>"]
