"""A curator's share of the topics' partitions, from the offsets in the database into the database."""

from collections.abc import Callable, Sequence

from monitor.labels.curators import Membership
from monitor.labels.intake import Intake, Overtaken, Progress, Written
from monitor.transport.base import Message, Partition, Reader, Transport


class Reading:
    """The shares only spread the work. Should two curators read one partition, the database takes each message once."""

    def __init__(
        self,
        transport: Transport,
        topics: Sequence[str],
        intake: Intake,
        membership: Membership,
        report_loss: Callable[[str], None],
    ) -> None:
        self._intake, self._membership, self._report_loss = intake, membership, report_loss
        self._stored, self._topics = intake.offsets(), intake.identities()
        self._reader: Reader = transport.reader(topics, self._stored, self._topics)
        self.ends, self.take_expired = self._reader.ends, self._reader.take_expired
        self._unwritten: Sequence[Message] = ()
        self._others: set[Partition] = set()

    def positions(self) -> dict[Partition, int]:
        """How far all curators together have written."""
        return self._intake.offsets()

    def step(self, seconds: float) -> Written | None:
        """None if there was nothing to write. What cannot be written is tried again by the next call."""
        if not self._unwritten:
            self._share()
            self._unwritten = self._reader.poll(seconds)
        if (topics := self._reader.identities()) != self._topics:
            for topic in self._intake.follow(topics):
                self._report_loss(topic)
            remade = {topic for topic, now in topics.items() if self._topics.get(topic, now) != now}
            self._stored = {key: at for key, at in self._stored.items() if key.topic not in remade}
            self._topics = topics
        # A position also moves past offsets that hold no message.
        ends = {key: at for key, at in self._reader.positions().items() if key not in self._others}
        ends = {Partition(one.topic, one.partition): one.offset + 1 for one in self._unwritten} | ends
        progress = {key: Progress(self._stored.get(key), at) for key, at in ends.items() if at != self._stored.get(key)}
        if not (progress or self._unwritten):
            return None
        try:
            written = self._intake.write(self._unwritten, progress)
        except Overtaken:
            firsts = {Partition(one.topic, one.partition): one.offset for one in reversed(self._unwritten)}
            self._go_to_stored(set(progress), firsts)
            written = None
        else:
            self._stored |= ends
        self._unwritten = ()
        return written

    def close(self) -> None:
        self._reader.close()

    def _share(self) -> None:
        others = {key for key in self._reader.positions() | self._stored if not self._membership.reads(key.partition)}
        if taken_over := self._others - others:
            self._go_to_stored(taken_over, {})
        if others or self._others:
            self._reader.pause_only(others)
        self._others = others

    def _go_to_stored(self, partitions: set[Partition], otherwise: dict[Partition, int]) -> None:
        stored = self._intake.offsets()
        for key in partitions:
            self._stored.pop(key, None)
            self._stored |= {key: stored[key]} if key in stored else {}
            if (offset := stored.get(key, otherwise.get(key))) is not None:
                self._reader.seek(key, offset)
