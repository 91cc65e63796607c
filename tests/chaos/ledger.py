"""What went in and what came out, as read from the topics themselves."""

from collections import Counter, defaultdict

import msgspec

BROKEN = ("broken", b"yes")  # the header of an input that must end as a dead letter
_OUTCOMES = {"review": "reviewed", "unreviewed": "unreviewed", "accept": "accepted"}


class Ledger:
    """An input's key is its id. One without a key has no id either, and is known by its position."""

    def __init__(self, topics):
        self._topics = topics
        self.inputs = {}  # id by (partition, offset)
        self.expired = set()  # ids that the broker deleted unread, and that a worker reported
        self.reviews = {}  # by id, the parts that its review message withheld
        self.audits, self.snapshots = set(), set()
        self.violations = []
        self._broken, self._dead, self._for_review = set(), set(), set()
        self._decisions = defaultdict(set)
        self._copies = {topic: Counter() for topic in (topics.verdicts, topics.review, topics.dead_letter)}
        self._ids_by_source = defaultdict(set)
        self._open = set()
        self.came_at = {}  # by id, for the inputs that have one of their own
        self._decided_at_once = set()
        self.final = defaultdict(list)  # by id, each copy of its decision

    def enter(self, message):
        if message.topic == self._topics.input:
            return self._enter_input(message)
        body = msgspec.json.decode(message.value)
        if message.topic == self._topics.cases:
            self._decided_at_once.update(one[0] for one in body if one[2] in ("accept", "unreviewed"))
            return None
        name = body["id"]
        if message.topic == self._topics.decisions:
            return self.final[name].append(body)
        self._copies[message.topic][name] += 1
        if message.key != name.encode():
            self.violations.append(f"{name} has the key {message.key} on {message.topic}")
        if source := body.get("source"):
            self._ids_by_source[source["partition"], source["offset"]].add(name)
        if message.topic == self._topics.dead_letter:
            self._dead.add(name)
        elif message.topic == self._topics.review:
            self.reviews[name] = body.get("withheld", ())
            self.audits.update([name] * body["audit"])
        elif body["decision"] != "invalid":
            self._decisions[name].add(body["decision"])
            self.snapshots.add(body["snapshot"])
            if body["decision"] == "review" or body["audit"]:
                self._for_review.add(name)
                self._open.add(name)
        return None

    def _enter_input(self, message):
        name = message.key.decode() if message.key else f"{message.topic}:{message.partition}:{message.offset}"
        self.inputs[message.partition, message.offset] = name
        self._open.add(name)
        if message.key:
            self.came_at.setdefault(name, message.timestamp / 1000)
        if BROKEN in message.headers:
            self._broken.add(name)

    def outcome(self, name):
        """None while something is owed. If any copy of a verdict promised a review, the review must exist."""
        if name in self._for_review and name not in self.reviews:
            return None
        if name in self._broken and name in self._dead:
            return "dead-lettered"
        decisions = () if name in self._broken else self._decisions.get(name, ())
        found = (outcome for decision, outcome in _OUTCOMES.items() if decision in decisions)
        return next(found, "expired" if name in self.expired else None)

    def owed(self):
        self._open = {name for name in self._open if self.outcome(name) is None}
        return self._open

    def outcomes(self):
        return Counter(self.outcome(name) or "lost" for name in set(self.inputs.values()))

    def duplicates(self):
        return {topic: copies.total() - len(copies) for topic, copies in self._copies.items()}

    def problems_with_decisions(self, answered):
        """`answered` are the reviewers' answers that came in time, by id.

        A record that was read twice may have gone to review only the second time, when it had been decided. The
        cases topic tells, as a worker that is killed may never get its first verdict to the verdict topic.
        """
        first = {name: copies[0] for name, copies in self.final.items()}
        cases = (answered.keys() & first.keys()) - self._decided_at_once
        return _named(
            {
                "records have no decision": self.came_at.keys() - first.keys(),
                "decisions have an id that no input has": first.keys() - self.came_at.keys(),
                "records have decisions that differ": {
                    name for name, copies in self.final.items() if any(one != first[name] for one in copies)
                },
                "answers that came in time were not the decision": {
                    name
                    for name in cases
                    if (first[name]["decided_by"], first[name]["answer"]) != ("reviewer", answered[name])
                },
            }
        )

    def problems(self, remembered):
        """`remembered` are the ids in the history."""
        known = set(self.inputs.values())
        kinds = {
            "inputs have no outcome": {name for name in self.owed() if name not in self._for_review},
            "verdicts promised a review that never came": self.owed() & self._for_review,
            "outputs have an id that no input has": set().union(*self._copies.values()) - known,
            "verdicts are not in the history": self._decisions.keys() - remembered,
            "sound records became dead letters": self._dead - self._broken,
            "broken records got a verdict": self._broken & self._decisions.keys(),
            "inputs came out under another id": {
                str(source) for source, names in self._ids_by_source.items() if names != {self.inputs.get(source)}
            },
        }
        return self.violations + _named(kinds)


def _named(kinds):
    return [f"{len(names)} {kind}, such as {min(names)}" for kind, names in kinds.items() if names]
