"""Each check can fail, and lets pass what the promises allow."""

import pytest

from chaos import checks, record, report
from chaos.record import Calm, Misbehaved, Paused, Promise, Record, Signalled, Stalled, Stepped
from chaos.settings import Settings
from tests.chaos_run.story import Story

SPOILERS = []
USER = {"user:1": 1}
RATE = ("mailer", 2, 1.0)


def breaks(check):
    def register(spoil):
        SPOILERS.append(pytest.param(spoil, check, id=spoil.__name__))

    return register


@pytest.fixture
def story():
    story = Story()
    story.job("plain", attempt=1)
    story.batch("first")
    assert not story.broken()
    return story


@breaks("none_lost")
def an_acknowledged_job_is_missing(story):
    story.offer(Promise("gone"))


@breaks("none_lost")
def half_of_an_unanswered_order_is_stored(story):
    story.offer(Promise("plain"), Promise("gone"), stored=None)


@breaks("none_lost")
def a_job_vanishes_after_it_ran(story):
    story.run(story.row("gone"), 1, 2)
    story.snapshot.jobs.pop()


@breaks("none_invented")
def a_job_is_stored_twice(story):
    story.job("plain")


@breaks("none_invented")
def a_rolled_back_job_is_there(story):
    story.offer(Promise("plain"), stored=False)


@breaks("none_stuck")
def a_job_stays_running(story):
    story.offer(Promise("orphan"))
    story.row("orphan", "running")


@breaks("none_stuck")
def a_dependant_stays_blocked_after_its_parent_succeeded(story):
    story.offer(Promise("child", after=("plain",)))
    story.row("child", "blocked")


@breaks("none_stuck")
def a_batch_never_finishes(story):
    batch = story.batch("late")
    batch.counts, batch.finished_at = ("sealed", 1, 1, 0, 0), 0


@breaks("each_ends_as_it_should")
def a_healthy_job_fails(story):
    story.find("plain").state = "failed"


@breaks("each_ends_as_it_should")
def a_crash_costs_an_attempt(story):
    story.find("plain").attempt = 2


@breaks("each_ends_as_it_should")
def a_job_succeeds_without_a_run(story):
    story.find("plain").result = None


@breaks("each_ends_as_it_should")
def a_job_that_must_not_start_twice_does(story):
    story.run(story.job("charge", 5, 6, fate="once"), 1, None)


@breaks("none_starts_early")
def a_delayed_job_is_early(story):
    story.job("delayed", 1, 2, not_before=1.1)


@breaks("none_starts_early")
def a_dependant_starts_beside_its_parent(story):
    story.job("child", 1.5, 3, after=("plain",))


@breaks("none_starts_early")
def a_dependant_starts_before_its_batch_has_finished(story):
    story.job("child", 2.5, 4, after=("first",))


@breaks("no_process_gives_up")
def a_worker_exits(story):
    story.entries.append(Misbehaved("worker0.0", "exited unasked"))


@breaks("no_stale_write_accepted")
def a_thawed_worker_ends_a_job_that_has_moved_on(story):
    story.fault("freeze", "worker0", 2, 6)
    story.run(story.job("slow", 1, 6), 5, 7, "worker1.0")


@breaks("runs_do_not_overlap")
def a_job_is_taken_from_a_worker_that_only_stalled(story):
    story.fault("stall", "worker1", 2, 2.5)
    story.run(story.job("slow", 3, 6), 1, 4, "worker1.0")


@breaks("runs_do_not_overlap")
def a_job_is_taken_before_its_worker_is_killed(story):
    story.entries.append(Signalled("worker1.0", 1, at=4))
    story.run(story.job("slow", 3, 6), 1, None, "worker1.0")


@breaks("runs_do_not_overlap")
def a_long_write_costs_a_punctual_worker_its_job(story):
    story.fault("hold_write_lock", "database", 2, 6, starved=[2])
    story.run(story.job("slow", 6, 8), 1, 7, "worker1.0")


@breaks("no_rerun_without_cause")
def a_finished_job_is_run_again(story):
    story.fault("drop_reply", "worker1", 2, 2.1)
    story.run(story.job("twice", 3, 4), 1, 2, "worker1.0")


@breaks("steps_keep_their_results")
def a_stored_step_runs_again(story):
    story.entries += [Stepped(1, "first result"), Stepped(1, "second result")]


@breaks("effects_happen_once")
def an_item_is_written_twice(story):
    story.job("backfill", effects=2)
    story.snapshot.effects += [("backfill", 0), ("backfill", 1), ("backfill", 1)]


@breaks("effects_happen_once")
def an_item_is_skipped(story):
    story.job("backfill", effects=2)
    story.snapshot.effects += [("backfill", 1)]


@breaks("counts_add_up")
def a_member_is_counted_twice(story):
    story.batch("second").counts = ("finished", 2, 2, 0, 0)


@breaks("counts_add_up")
def a_nested_batch_is_not_counted(story):
    story.batch("inner", parent="first", finished_at=2.5)


@breaks("counts_add_up")
def a_callback_sees_an_unfinished_batch(story):
    story.saw(story.batch("second"), ("sealed", 1, 0, 0, 0))


@breaks("right_callbacks_once")
def success_is_reported_for_a_failed_member(story):
    story.find("first.member").state = "failed"


@breaks("right_callbacks_once")
def a_callback_is_stored_twice(story):
    story.callback(story.batch("second"), "finish")


@breaks("right_callbacks_once")
def a_callback_is_missing(story):
    story.snapshot.jobs.remove(story.find("first:finish"))


@breaks("no_callback_early")
def a_callback_comes_before_the_seal(story):
    story.batch("second", sealed_at=4, finished_at=3)


@breaks("no_callback_early")
def a_callback_comes_before_a_member_has_ended(story):
    story.batch("second", finished_at=1.5)


@breaks("limits_hold")
def two_jobs_share_one_slot(story):
    story.job("one", 1, 3, limits=USER)
    story.job("other", 2, 4, limits=USER)


@breaks("limits_hold")
def a_slot_is_shared_with_a_frozen_worker_that_kept_its_claim(story):
    story.fault("freeze", "worker1", 2, 6)
    story.job("one", 1, 6, life="worker1.0", limits=USER)
    story.job("other", 5, 7, limits=USER)


@breaks("rates_hold")
def one_claim_too_many_falls_in_a_window(story):
    for at in 1, 1.5, 1.99:
        story.job(f"mail{at}", at, at, rate=RATE)


@breaks("rates_hold")
def the_record_shows_a_burst_that_the_queue_denies(story):
    for number in range(5):
        story.job(f"mail{number}", 10, 10, rate=RATE).started_at = number


@breaks("unique_keys_hold")
def two_unfinished_jobs_hold_one_key(story):
    story.job("one", 1, 2, fate="unique", key="account")
    story.job("other", 3, 4, fate="unique", key="account")


@breaks("unique_keys_hold")
def a_call_is_merged_into_a_stranger(story):
    story.offer(Promise("call", "unique", key="account"), job_id=story.find("plain").id)


@breaks("newest_debounced_call_runs")
def a_call_is_merged_into_a_job_that_had_started(story):
    story.offer(Promise("new", "debounce"), at=1.5, job_id=story.job("old", fate="debounce").id)


@breaks("newest_debounced_call_runs")
def the_older_arguments_win(story):
    story.offer(Promise("new", "debounce"), at=0.5, job_id=story.job("old", fate="debounce").id)


@breaks("paused_queues_start_nothing")
def a_paused_queue_is_claimed_from(story):
    story.entries.append(Paused("default", 0.5, at=1.5))


@breaks("each_tick_stored_once")
def a_tick_is_stored_twice(story):
    story.ticks(1.01, 2.01, 3.01, 3.02, 4.01)


@breaks("each_tick_stored_once")
def a_schedule_stops(story):
    story.ticks(1.01, 2.01)
    story.entries.append(Calm(at=5))


@pytest.mark.parametrize(("spoil", "check"), SPOILERS)
def test_the_checker_notices_when(story, spoil, check):
    spoil(story)
    assert check in story.broken()


def test_every_check_has_been_seen_to_fail():
    assert {case.values[1] for case in SPOILERS} == {check.__name__ for check in checks.CHECKS}


@pytest.mark.parametrize(
    ("kind", "target"), [("freeze", "worker1"), ("partition", "worker1"), ("restart", "database")]
)
def test_a_worker_that_was_out_of_touch_may_overlap_its_successor(story, kind, target):
    story.fault(kind, target, 2, 6)
    story.run(story.job("slow", 5, 7, limits=USER), 1, 6, "worker1.0", limits=USER)
    assert not story.broken()
    assert report.stale_runs(story.evidence()) == 1


def test_a_worker_frozen_just_after_its_claim_may_start_last(story):
    story.entries.append(Stalled("worker1.0", 1, at=6))
    story.run(story.job("slow", 5, 7), 6, 8, "worker1.0")
    assert not story.broken()


def test_an_unanswered_order_may_be_absent_and_a_late_tick_may_land_beside_the_next(story):
    story.offer(Promise("maybe"), stored=None)
    story.ticks(1.01, 3.01, 3.02, 4.01, 5.01, 6.01)
    assert not story.broken()


def test_a_clean_run_that_met_no_hazards_falls_short(story):
    assert len(list(report.shortfalls(story.evidence(), Settings()))) == 4


def test_a_line_torn_by_a_kill_is_passed_over(tmp_path):
    log = Record(tmp_path)
    log.note(Calm(at=1))
    log.close()
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes() + b'{"type":"Off')
    assert list(record.read(tmp_path)) == [Calm(at=1)]
