"""Each check can fail, and lets pass what the promises allow."""

import pytest

from chaos import checks, record, report
from chaos.record import (
    Branched,
    ExpectedJob,
    FaultsOver,
    Followed,
    Misbehaved,
    Paused,
    Record,
    Shipped,
    Signalled,
    Stalled,
    Stepped,
)
from chaos.settings import Settings
from tests.chaos_run import test_mixes
from tests.chaos_run.scenario import Scenario

CORRUPTIONS = []
USER = {"user:1": 1}
RATE = ("mailer", 2, 1.0)


def breaks(check):
    def register(corrupt):
        CORRUPTIONS.append(pytest.param(corrupt, check, id=corrupt.__name__))

    return register


@pytest.fixture
def scenario():
    scenario = Scenario()
    scenario.job("plain", attempt=1)
    scenario.batch("first")
    scenario.order("paid")
    scenario.order("released", timeout=5, paid=False)
    assert not scenario.broken()
    return scenario


@breaks("none_lost")
def an_acknowledged_job_is_missing(scenario):
    scenario.request(ExpectedJob("gone"))


@breaks("none_lost")
def half_of_an_unanswered_operation_is_stored(scenario):
    scenario.request(ExpectedJob("plain"), ExpectedJob("gone"), stored=None)


@breaks("none_lost")
def a_job_vanishes_after_it_ran(scenario):
    scenario.run(scenario.row("gone"), 1, 2)
    scenario.snapshot.jobs.pop()


@breaks("none_invented")
def a_job_is_stored_twice(scenario):
    scenario.job("plain")


@breaks("none_invented")
def a_rolled_back_job_is_there(scenario):
    scenario.request(ExpectedJob("plain"), stored=False)


@breaks("none_stuck")
def a_job_stays_running(scenario):
    scenario.request(ExpectedJob("orphan"))
    scenario.row("orphan", "running")


@breaks("none_stuck")
def a_dependant_stays_blocked_after_its_parent_succeeded(scenario):
    scenario.request(ExpectedJob("child", after=("plain",)))
    scenario.row("child", "blocked")


@breaks("none_stuck")
def a_batch_never_finishes(scenario):
    batch = scenario.batch("late")
    batch.counts, batch.finished_at = ("sealed", 1, 1, 0, 0), 0


@breaks("each_ends_as_it_should")
def a_healthy_job_fails(scenario):
    scenario.find("plain").state = "failed"


@breaks("each_ends_as_it_should")
def a_crash_costs_an_attempt(scenario):
    scenario.find("plain").attempt = 2


@breaks("each_ends_as_it_should")
def a_job_succeeds_without_a_run(scenario):
    scenario.find("plain").result = None


@breaks("each_ends_as_it_should")
def a_job_that_must_not_start_twice_does(scenario):
    scenario.run(scenario.job("charge", 5, 6, outcome="once"), 1, None)


@breaks("none_starts_early")
def a_delayed_job_is_early(scenario):
    scenario.job("delayed", 1, 2, not_before=1.1)


@breaks("none_starts_early")
def a_dependant_starts_beside_its_parent(scenario):
    scenario.job("child", 1.5, 3, after=("plain",))


@breaks("none_starts_early")
def a_dependant_starts_before_its_batch_has_finished(scenario):
    scenario.job("child", 2.5, 4, after=("first",))


@breaks("no_process_gives_up")
def a_worker_exits(scenario):
    scenario.entries.append(Misbehaved("worker0.0", "exited unasked"))


@breaks("no_stale_write_accepted")
def a_thawed_worker_ends_a_job_that_has_moved_on(scenario):
    scenario.fault("freeze", "worker0", 2, 6)
    scenario.run(scenario.job("slow", 1, 6), 5, 7, "worker1.0")


@breaks("runs_do_not_overlap")
def a_job_is_taken_from_a_worker_that_only_stalled(scenario):
    scenario.fault("stall", "worker1", 2, 2.5)
    scenario.run(scenario.job("slow", 3, 6), 1, 4, "worker1.0")


@breaks("runs_do_not_overlap")
def a_job_is_taken_before_its_worker_is_killed(scenario):
    scenario.entries.append(Signalled("worker1.0", 1, at=4))
    scenario.run(scenario.job("slow", 3, 6), 1, None, "worker1.0")


@breaks("runs_do_not_overlap")
def a_long_write_costs_a_punctual_worker_its_job(scenario):
    scenario.fault("hold_write_lock", "database", 2, 6, already_late=[2])
    scenario.run(scenario.job("slow", 6, 8), 1, 7, "worker1.0")


@breaks("no_rerun_without_cause")
def a_finished_job_is_run_again(scenario):
    scenario.fault("drop_reply", "worker1", 2, 2.1)
    scenario.run(scenario.job("twice", 3, 4), 1, 2, "worker1.0")


@breaks("steps_keep_their_results")
def a_stored_step_runs_again(scenario):
    scenario.entries += [Stepped(1, "first result"), Stepped(1, "second result")]


@breaks("effects_happen_once")
def an_item_is_written_twice(scenario):
    scenario.job("backfill", effects=2)
    scenario.snapshot.effects += [("backfill", 0), ("backfill", 1), ("backfill", 1)]


@breaks("effects_happen_once")
def an_item_is_skipped(scenario):
    scenario.job("backfill", effects=2)
    scenario.snapshot.effects += [("backfill", 1)]


@breaks("counts_add_up")
def a_member_is_counted_twice(scenario):
    scenario.batch("second").counts = ("finished", 2, 2, 0, 0)


@breaks("counts_add_up")
def a_nested_batch_is_not_counted(scenario):
    scenario.batch("inner", parent="first", finished_at=2.5)


@breaks("counts_add_up")
def a_callback_sees_an_unfinished_batch(scenario):
    scenario.saw(scenario.batch("second"), ("sealed", 1, 0, 0, 0))


@breaks("right_callbacks_once")
def success_is_reported_for_a_failed_member(scenario):
    scenario.find("first.member").state = "failed"


@breaks("right_callbacks_once")
def a_callback_is_stored_twice(scenario):
    scenario.callback(scenario.batch("second"), "finish")


@breaks("right_callbacks_once")
def a_callback_is_missing(scenario):
    scenario.snapshot.jobs.remove(scenario.find("first:finish"))


@breaks("no_callback_early")
def a_callback_comes_before_the_seal(scenario):
    scenario.batch("second", sealed_at=4, finished_at=3)


@breaks("no_callback_early")
def a_callback_comes_before_a_member_has_ended(scenario):
    scenario.batch("second", finished_at=1.5)


@breaks("limits_hold")
def two_jobs_share_one_slot(scenario):
    scenario.job("one", 1, 3, limits=USER)
    scenario.job("other", 2, 4, limits=USER)


@breaks("limits_hold")
def a_slot_is_shared_with_a_frozen_worker_that_kept_its_claim(scenario):
    scenario.fault("freeze", "worker1", 2, 6)
    scenario.job("one", 1, 6, incarnation="worker1.0", limits=USER)
    scenario.job("other", 5, 7, limits=USER)


@breaks("rates_hold")
def one_claim_too_many_falls_in_a_window(scenario):
    for at in 1, 1.5, 1.99:
        scenario.job(f"mail{at}", at, at, rate=RATE)


@breaks("rates_hold")
def the_record_shows_a_burst_that_the_queue_denies(scenario):
    for number in range(5):
        scenario.job(f"mail{number}", 10, 10, rate=RATE).started_at = number


@breaks("order_holds")
def a_job_overtakes_the_retry_of_one_that_was_stored_before_it(scenario):
    scenario.run(scenario.job("earlier", 5, 6, ordered_key="7"), 1, 2, error="PlannedFailure")
    scenario.request(ExpectedJob("later", ordered_key="7"), at=0.5)
    scenario.run(scenario.row("later"), 3, 4, accepted=True)


@breaks("unique_keys_hold")
def two_unfinished_jobs_hold_one_key(scenario):
    scenario.job("one", 1, 2, outcome="unique", key="account")
    scenario.job("other", 3, 4, outcome="unique", key="account")


@breaks("unique_keys_hold")
def a_call_is_merged_into_a_stranger(scenario):
    scenario.request(ExpectedJob("call", "unique", key="account"), job_id=scenario.find("plain").id)


@breaks("newest_debounced_call_runs")
def a_call_is_merged_into_a_job_that_had_started(scenario):
    scenario.request(
        ExpectedJob("new", "debounce"), at=1.5, job_id=scenario.job("old", outcome="debounce").id
    )


@breaks("newest_debounced_call_runs")
def the_older_arguments_win(scenario):
    scenario.request(
        ExpectedJob("new", "debounce"), at=0.5, job_id=scenario.job("old", outcome="debounce").id
    )


@breaks("paused_queues_start_nothing")
def a_paused_queue_is_claimed_from(scenario):
    scenario.entries.append(Paused("default", 0.5, at=1.5))


@breaks("each_tick_stored_once")
def a_tick_is_stored_twice(scenario):
    scenario.ticks(1.01, 2.01, 3.01, 3.02, 4.01)


@breaks("each_tick_stored_once")
def a_schedule_stops(scenario):
    scenario.ticks(1.01, 2.01)
    scenario.entries.append(FaultsOver(at=5))


@breaks("no_wakeup_lost")
def a_paid_order_stays_parked(scenario):
    scenario.find("paid").state = "blocked"


@breaks("no_wakeup_lost")
def an_order_that_was_paid_in_time_times_out(scenario):
    scenario.request(pays="released", at=2)


@breaks("no_wakeup_lost")
def an_order_times_out_early(scenario):
    scenario.order("patient", timeout=60, paid=False)


@breaks("messages_commit_with_their_writes")
def a_rolled_back_payment_is_received(scenario):
    scenario.snapshot.effects.clear()


@breaks("no_branch_changed")
def a_released_order_is_paid_on_replay(scenario):
    scenario.entries.append(Branched(scenario.find("released").id, "payment", "late"))


@breaks("children_start_once")
def a_child_is_started_twice(scenario):
    scenario.job("paid/thanks")


@breaks("children_start_once")
def a_released_order_is_shipped(scenario):
    scenario.job("released/label")


@breaks("children_start_once")
def a_parent_is_given_the_result_of_a_stale_run(scenario):
    scenario.entries.append(Shipped(scenario.find("paid").id, ["stale"]))


@breaks("streams_are_complete_and_in_order")
def a_replay_publishes_again(scenario):
    scenario.find("released").stream.append((3, "released"))


@breaks("streams_are_complete_and_in_order")
def a_reader_misses_the_last_item(scenario):
    job = scenario.find("paid")
    scenario.entries.append(Followed(job.id, job.stream[:-1]))


@breaks("other_shards_never_pause")
def a_shard_starts_nothing_while_another_is_stopped(scenario):
    scenario.job("before the pause", 10.5, 10.6).shard = "us"
    scenario.entries.append(record.Fault("stop_shard", "database", 10, shard="eu", at=16))


@pytest.mark.parametrize(("corrupt", "check"), CORRUPTIONS)
def test_the_checker_notices_when(scenario, corrupt, check):
    corrupt(scenario)
    assert check in scenario.broken()


def test_every_check_has_been_seen_to_fail():
    seen = {case.values[1] for case in CORRUPTIONS + test_mixes.CORRUPTIONS}
    assert seen == {check.__name__ for check in checks.CHECKS}


@pytest.mark.parametrize(
    ("kind", "target"), [("freeze", "worker1"), ("partition", "worker1"), ("restart", "database")]
)
def test_a_worker_that_was_out_of_touch_may_overlap_its_successor(scenario, kind, target):
    scenario.fault(kind, target, 2, 6)
    scenario.run(scenario.job("slow", 5, 7, limits=USER), 1, 6, "worker1.0", limits=USER)
    assert not scenario.broken()
    assert report.stale_runs(scenario.observations()) == 1


def test_a_worker_frozen_just_after_its_claim_may_start_last(scenario):
    scenario.entries.append(Stalled("worker1.0", 1, at=6))
    scenario.run(scenario.job("slow", 5, 7), 6, 8, "worker1.0")
    assert not scenario.broken()


def test_an_unanswered_operation_may_be_absent_and_a_late_tick_may_land_beside_the_next(scenario):
    scenario.request(ExpectedJob("maybe"), stored=None)
    scenario.ticks(1.01, 3.01, 3.02, 4.01, 5.01, 6.01)
    assert not scenario.broken()


def test_a_clean_run_that_met_no_hazards_falls_short(scenario):
    assert len(list(report.shortfalls(scenario.observations(), Settings()))) == 8


def test_a_line_torn_by_a_kill_is_passed_over(tmp_path):
    log = Record(tmp_path)
    log.note(FaultsOver(at=1))
    log.close()
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes() + b'{"type":"Off')
    assert list(record.read(tmp_path)) == [FaultsOver(at=1)]
