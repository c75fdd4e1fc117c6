"""`app.changes`: name the exact targets of a change, ask someone, and then apply it once."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import msgspec

from onward.client import bulk_changes
from onward.client.batch import Batch
from onward.client.bulk_changes import BULK
from onward.client.change import Change
from onward.client.client import Client
from onward.client.filters import TaskName, checked_filter, checked_query, checked_states
from onward.client.job import Job, reference_to
from onward.client.job_ids import JobId
from onward.database.bridge import twin
from onward.database.transaction import Transaction
from onward.engine.batches import batches, tree
from onward.engine.changes import effects, jobs, store, targets, whole_batches
from onward.engine.changes.effects import Effects
from onward.engine.changes.jobs import Rule
from onward.engine.changes.result import moved_on
from onward.engine.changes.store import Definition
from onward.engine.changes.targets import UNFINISHED, Part, Target
from onward.engine.store import queries
from onward.engine.store.queries import Filter
from onward.errors import InvalidArgument
from onward.monitoring import scan
from onward.monitoring.query import Query
from onward.records import State
from onward.tasks import checks

SAMPLE = 5
PARTS_AT_ONCE = 20


@dataclass
class _Tally:
    """Counts and samples a change's targets as they are read, since they may be very many."""

    action: str
    states: Counter[State] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    sample: list[int] = field(default_factory=list)
    #: The jobs with links, and the batches, that anything may follow from.
    linked: set[int] = field(default_factory=set)
    batch_ids: set[int] = field(default_factory=set)

    def add(self, page: list[Target], why_not: Callable[[Target], str | None]) -> list[Target]:
        self.left_out.update(filter(None, map(why_not, page)))
        page = [job for job in page if not why_not(job)]
        self.states.update({State(it): n for it, n in Counter(job.state for job in page).items()})
        self.sample += [job.id for job in page[: SAMPLE - len(self.sample)]]
        retries = self.action == "retry"
        self.linked.update(it.id for it in page if it.is_linked and (it.is_finished or not retries))
        self.batch_ids.update(
            it.batch_id for it in page if it.batch_id and it.is_finished == retries
        )
        return page

    def define(
        self, rule: Rule, filters: dict[str, Any], list_id: int, following: Effects
    ) -> Definition:
        states = {state: self.states[state] for state in State if self.states[state]}
        return Definition(
            rule, list_id, filters, states, self.sample, dict(self.left_out), following
        )


class Changes:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._read = partial(client.read_own_writes, "plan a change")

    def plan(
        self,
        action: str,
        *,
        ids: Iterable[JobId | Job[Any]] | None = None,
        state: str | None = None,
        task: TaskName | None = None,
        queue: str | None = None,
        batch: int | Batch | None = None,
        error: str | None = None,
        text: str | None = None,
        meta: dict[str, Any] | None = None,
        key: str | None = None,
    ) -> Change:
        """Store which jobs would be retried, cancelled or deleted now. No job is changed.

        The filters are those of `app.jobs.search`, and `batch` includes its nested batches. With
        a `key` that has been used before, this returns that change.
        """
        key = _checked_key(key)
        states = checked_states(action, State.FAILED if error and not state else state)
        only = states[0] if len(states) == 1 else None
        matching = checked_filter(self._client, only, task, queue, batch)
        query = checked_query(matching, text, meta, error, nested=True)
        given = {"state": state, "task": matching.task, "queue": matching.queue}
        more = {"batch": matching.batch, "error": error, "text": text, "meta": query.meta or None}
        filters: dict[str, Any]
        filters = {name: value for name, value in (given | more).items() if value is not None}
        tally = _Tally(action)
        if ids is None:
            rule = Rule(action, states)
            bulk_changes.refuse_unseen_by_hook(self._client, rule, filters)
            # Running jobs too, to say that they are left out.
            looked_at = tuple(State) if action == "delete" and not only and not state else states
            pages = scan.matching_jobs(self._read, query, looked_at)
        elif filters:
            raise InvalidArgument("name jobs by id or by filter, not both")
        else:
            # Cancelling a failed job cancels what waits for its retry.
            rule = Rule(action, (*states, State.FAILED) if action == "cancel" else states, True)
            filters["ids"], found = self._by_id(ids)
            tally.left_out += Counter({moved_on(None): len(filters["ids"]) - len(found)})
            pages = (found[n : n + targets.PART] for n in range(0, len(found), targets.PART))

        def why_not(job: Target) -> str | None:
            refused = job.state not in rule.states or (action, job.state) == ("delete", "running")
            return moved_on(job.state) if refused else None

        list_id = self._store(targets.in_parts((tally.add(it, why_not) for it in pages), action))
        follow = effects.of_retrying if action == "retry" else effects.of_ending
        following = self._read(lambda tx: follow(tx, tally.linked, tally.batch_ids))
        return self._create(key, tally.define(rule, filters, list_id, following))

    def _by_id(self, given: Iterable[JobId | Job[Any]]) -> tuple[list[int], list[Target]]:
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise InvalidArgument(f"ids= takes a list of jobs or their ids, not {given!r}")
        tokens = dict(reference_to(self._client, it) for it in given)

        def read(tx: Transaction) -> list[Target]:
            stored = queries.get_brief(tx, tokens, length=0)
            return targets.read(tx, [it.id for it in stored if tokens[it.id] in (None, it.token)])

        return list(tokens), self._read(read)

    def plan_batch(self, action: str, batch: int | Batch, *, key: str | None = None) -> Change:
        """The same for sealing, cancelling or deleting a batch. Raises `BatchNotFound`."""
        key = _checked_key(key)
        if action not in ("seal", "cancel", "delete"):
            raise InvalidArgument(f"a batch's change is seal, cancel or delete, not {action!r}")
        matching = checked_filter(self._client, None, None, None, batch)
        root = self._read(lambda tx: batches.get(tx, matching.batch or 0, matching.batch_token))
        # Before its jobs are read, so that one which is added meanwhile counts as later.
        records = self._read(
            lambda tx: batches.select(tx, batches.READ, tree.with_nested(tx, [root.id]))
        )
        batch_ids = [it.id for it in records]
        shared = set[int]()
        if action != "seal":
            shared = self._read(partial(whole_batches.shared_members, batch_ids=batch_ids))
        rule = Rule(action, tuple(State) if action == "delete" else UNFINISHED)
        tally = _Tally(action)
        is_moot = action != "delete" and root.state == "finished"
        everything = Query(Filter(batches=tuple(batch_ids)))
        found = () if is_moot else scan.matching_jobs(self._read, everything, rule.states)
        pages = (
            tally.add(page, lambda job: jobs.SHARED if job.id in shared else None) for page in found
        )
        parts = targets.in_parts(pages, action)
        # All are read, to be counted. Only a cancellation needs them stored.
        list_id = self._store(part for part in parts if action == "cancel")

        def follow(tx: Transaction) -> Effects:
            if action == "seal":
                return whole_batches.effects_of_sealing(tx, root)
            silent = set(batch_ids if action == "delete" else ())
            return effects.of_ending(tx, tally.linked, set(batch_ids), silent)

        definition = msgspec.structs.replace(
            tally.define(rule, {}, list_id, self._read(follow)),
            batch=(root.id, root.token),
            nested=len(records[1:]),
            size=whole_batches.size(action, records or [root]),
        )
        return self._create(key, definition)

    def _store(self, parts: Iterable[Part]) -> int:
        list_id = int.from_bytes(os.urandom(7))
        numbered: Iterator[tuple[int, Part]] = enumerate(parts)
        while some := list(islice(numbered, PARTS_AT_ONCE)):
            add = partial(store.add_parts, list_id=list_id, parts=some)
            self._client.write("plan a change", add, retry_policy=BULK)
        return list_id

    def _create(self, key: str, definition: Definition) -> Change:
        self._client.write("plan a change", lambda tx: store.create(tx, key, definition))
        return self.get(key)

    def get(self, id: str | Change) -> Change:
        """With what has been done so far. Raises `ChangeNotFound`."""
        key = _key_of(id)

        def read(tx: Transaction) -> Change:
            it, result = store.get(tx, key)
            sample, related = (
                queries.get_brief(tx, ids) for ids in (it.sample, it.effects.job_ids)
            )
            return Change(
                key,
                it.rule.action,
                it.filters,
                it.batch[0] if it.batch else None,
                it.nested,
                it.states,
                list(map(self._client.job, reversed(sample))),
                list(map(self._client.job, related)),
                it.left_out,
                it.effects,
                result,
                result is not None and store.first_part(tx, it.list_id) is None,
            )

        return self._client.read_own_writes("get a change", read)

    def apply(self, id: str | Change) -> Change:
        """Change those of its targets that are still as they were. Returns it with its `result`.

        However often and from wherever this is called, each target is changed once. After an
        interruption it goes on with the rest.
        """
        bulk_changes.apply_stored(self._client, _key_of(id))
        return self.get(id)

    aplan = twin(plan)
    aplan_batch = twin(plan_batch)
    aget = twin(get)
    aapply = twin(apply)


def new_key() -> str:
    return os.urandom(12).hex()


def _checked_key(key: str | None) -> str:
    return new_key() if key is None else checks.name(key, "a change's key")


def _key_of(change: str | Change) -> str:
    return _checked_key(change.id if isinstance(change, Change) else change)
