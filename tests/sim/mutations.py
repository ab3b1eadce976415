"""Proves that the simulator can fail: with any one safeguard removed, it must find a violation.

Each mutation replaces exact text in copies of source files. The copies are linked in front of a
library that holds the rest. The build passes that library and the compiler's arguments.
"""
import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MAX_SEEDS = 10000


@dataclass
class Mutation:
    rule: str
    checks: str  # a pattern for the checks that may catch it
    steer: str  # the simulator's arguments; they only make it find the case sooner
    edits: list[tuple[str, str, str]]


def mutation(rule, checks, steer, *edits):
    return Mutation(rule, checks, steer, list(zip(edits[::3], edits[1::3], edits[2::3])))


def core(name):
    return f"src/core/{name}.c"


def sim(name):
    return f"tests/sim/{name}.c"


STALE = "invalidation|convergence"
CLUSTER = "shards=2 "
PLAIN = "filter=0 rate=0 fleet_rate=0 cache_rate=0 ttl_ms=600000 strict_caches=0 clear_percent=0 "
FLOOD = "flood=1 filter=3 strict_caches=0 "

MUTATIONS = [
    # The order of steps between the tiers.
    mutation("a fill needs a lease that was acknowledged before the load began", STALE,
             PLAIN + "loss query_ms=250 write_gap_ms=80 rows=1 fault_gap_ms=40 double_delete_ms=0",
             core("lease"), "flight->leased = op->status == SHARED_OK;",
             "flight->leased = op->status != SHARED_REFUSED;"),
    mutation("a fill is a compare-and-set", STALE, "",
             sim("model_entry"), "else if (!holds_lease)",
             "else if (!holds_lease && !(entry->version == 0 && op->op.kind == SHARED_FILL && "
             "lease(model, entry, op)))"),
    mutation("the shared tier is invalidated before the log is written", STALE, CLUSTER,
             core("courier"), "send_parcel(core, true, false)", "send_parcel(core, false, true)",
             core("courier"), "*open = send_parcel(core, one_server, true)",
             "send_parcel(core, true, one_server)",
             core("courier"), "else if (parcel->op.append)", "else if (parcel->op.erase)",
             core("courier"), "if (parcel->op.erase)\n        notice->",
             "if (parcel->op.append)\n        notice->"),
    mutation("the sender drops its own copy", STALE, "",
             core("invalidate"), "memory_remove(core, folded, hash);", ""),
    mutation("the sender's reads wait until Redis has taken its invalidation", STALE, "",
             core("outbox"), "? HOLD_BYPASS : HOLD_WAIT", "? HOLD_BYPASS : HOLD_NONE"),
    mutation("the sender's reads avoid Redis while its invalidation is undelivered", STALE, "loss",
             core("outbox"), "? HOLD_BYPASS : HOLD_WAIT", "? HOLD_NONE : HOLD_WAIT"),
    mutation("an entry carries the generation from before its load", STALE, "clear_percent=50",
             core("lease"), "flight->state = FLIGHT_FILLING;",
             "flight->state = FLIGHT_FILLING; flight->entry.tag = flight->cache->tag;",
             sim("model_entry"), "entry->version = op->token + 1;",
             "entry->version = op->token + 1; entry->tag = op->tag;"),
    mutation("a change of generation comes with its log record", STALE, "clear_percent=50",
             sim("model_log"), "    append(model, record);\n    report", "    report"),
    mutation("an entry counts only under the identity that leased it", STALE, CLUSTER + "fail_over",
             sim("model_entry"), "entry->identity != model->identity || entry->leased_ms",
             "entry->leased_ms"),
    mutation("the state counts only under the identity that wrote it", STALE,
             CLUSTER + "fail_over,crash clear_percent=50",
             sim("model_log"), "bool is_foreign = model->state.identity != model->identity;",
             "bool is_foreign = false;"),
    mutation("on a cluster the flag covers the append too", STALE,
             PLAIN + CLUSTER + "partition,crash max_unconfirmed_ms=120 fault_gap_ms=40",
             core("outbox"), "answer_untaken(notice->cache, request);",
             "if (notice->voided) answer_give(request, (struct answer){0}, NULL); "
             "else answer_untaken(notice->cache, request);",
             core("flag"), "core->outbox.undelivered > 0 ||",
             "(core->outbox.undelivered > 0 && flag->is_set) ||"),

    # Failures of nodes and of Redis.
    mutation("a start with the flag set is doubt", STALE, "partition,crash",
             core("outbox"), "outbox->doubt = doubt;", ""),
    mutation("a gap in the log drops the memory tier", STALE, "cut_log log_records=2",
             core("follow"), "record->position.sequence == position.sequence + 1", "true"),
    mutation("an unconfirmed node reloads", STALE, "cut_log max_unconfirmed_ms=120",
             core("follow"), "follower->position.sequence >= follower->expected_sequence", "true"),
    mutation("an unconfirmed node joins no old load", STALE,
             "cut_log max_unconfirmed_ms=120 query_ms=250",
             core("join"), "!memory_is_confirmed(cache)", "false"),
    mutation("a lost clear shows at the witnesses", STALE,
             CLUSTER + "fail_over,crash clear_percent=50",
             core("sync"), "poll->intact, poll->clears", "poll->intact, 0"),
    mutation("witnesses keep the other shards warm", "warmth", CLUSTER,
             core("sync"), "!poll->failed && poll->intact", "false"),
    mutation("the count of clears outlives the state", "warmth|" + STALE,
             CLUSTER + "evict_state clear_percent=50",
             sim("model_log"), "MAX(model->state.clears, model->state.last.epoch)",
             "model->state.clears"),
    mutation("invalidations are sent again after a primary changes", STALE, "split",
             core("sync"), "outbox_round_succeeded(core, moved,",
             "outbox_round_succeeded(core, false,"),
    mutation("no entry is taken from a primary that no round has met", STALE, "split",
             core("lease"), "if (is_from_known_primary(flight))", "if (true)"),

    # Flights, windows and lives.
    mutation("an invalidation overtakes a flight", STALE, "",
             core("invalidate"), "flights_overtake_key(core, folded, hash);", ""),
    mutation("an invalidation reaches every spelling", STALE, "spellings=2",
             core("memory"), "store_remove_group(core->memory.store, memory_group_of(hash));", ""),
    mutation("an invalidation removes its kin from memory", STALE, "fence=1",
             core("kin"), "store_remove_group(core->memory.store, memory_group_of(hash));", ""),
    mutation("a load that its kin overtook is not kept", STALE, "fence=1",
             core("flight"), "if (kin_changed_since(", "if (false && kin_changed_since("),
    mutation("no reader joins a load that its kin overtook", STALE, "fence=1",
             core("join"), "kin_changed_since(", "false && kin_changed_since("),
    mutation("an entry in Redis is no older than its kin's invalidation", STALE, "fence=1",
             core("lease"), "kin_changed_since(", "false && kin_changed_since("),
    mutation("a node that was deaf to kin takes no older entry", STALE, "fence=1 crash",
             core("kin"), "moment_ms > deaf_ms", "true"),
    mutation("a strict read has heard of its kin", STALE, "fence=1 strict_caches=2",
             core("kin"), " && !lags", ""),
    mutation("kin share a window", STALE, "fence=1 shards=0 double_delete_ms=200",
             core("flight"), "kin_window_end_ms(cache, cache->fence, &flight->name)", "0"),
    mutation("a strict read joins no fetch that is already sent", STALE, "strict_caches=2",
             core("join"), "is_sent && cache_is_strict(cache)", "false"),
    mutation("a strict read asks for the generation", STALE, "strict_caches=2 clear_percent=50",
             core("lease"), "if (cache_is_strict(cache))\n", "if (false)\n"),
    mutation("a node keeps a key's window", STALE, "shards=0 double_delete_ms=200",
             core("window"), "if (end_ms <= now_ms)", "if (true)"),
    mutation("a lease tells of the window in Redis", STALE, "cut_log double_delete_ms=200",
             core("lease"), "flight->leased && window_ms > 0", "false"),
    mutation("a clear has a window", STALE, "clear_percent=50 double_delete_ms=200",
             core("invalidate"), "time_add(cache->core->now_ms, window_ms)", "0"),
    mutation("a copy from Redis keeps its age", "ttl", "",
             core("lease"), "flight->sent_ms - entry->age_ms", "flight->sent_ms"),
    mutation("a lease is renewed", "one-load", "query_ms=250 deadline_ms=400 fault_percent=0",
             core("flight"), "lease_renew(flight);", ""),
    mutation("a node waits for the lease's holder", "one-load", "fault_percent=0",
             core("lease"), "if (is_ours && entry->leased)", "if (false)"),
    mutation("a failure is not nil", "provenance", "fail_origin",
             core("query"), "if (batch->status == BATCH_DONE) {", "if (true) {"),
    mutation("a read has a deadline", "deadline", "hang_origin",
             core("answer"), "timer_set(&cache->core->timers, timer, request->deadline_ms);", ""),

    # The filter, replicas and limits.
    mutation("an invalidated key enters the filter", "nil", FLOOD,
             core("invalidate"), "filter_add(core, folded);", ""),
    mutation("a clear or a gap makes the filter incomplete", "nil", FLOOD,
             core("invalidate"), "filter_doubt(cache);", ""),
    mutation("a shared filter is brought up to date from the log", "nil", FLOOD + "crash",
             core("build_share"), "after.sequence < build->replay_end", "false"),
    mutation("a shared filter gets its node's own inserts", "nil", FLOOD + "cut_log,evict_log",
             core("build_share"), "outbox_recall_keys(build->cache->core);", "",
             core("build_share"), "MAX(position.sequence, build->cache->core->sync.last.sequence)",
             "position.sequence"),
    mutation("a load in a window avoids replicas", STALE, "replica=1 double_delete_ms=200",
             core("query"), "query->batch.may_lag &= flight->window_end_ms == 0;", ""),
    mutation("connections are limited", "connections", "",
             core("dispatch"), "(size_t)guard->limit.value;", "(size_t)guard->limit.value + 1;"),
    mutation("an origin's rate holds", "rate", "rate=25",
             core("dispatch"), "rate_spend(&origin->guard.rate, 1, core->now_ms);", ""),
    mutation("a cache's rate holds", "rate", "cache_rate=20",
             core("dispatch"), "rate_spend(&best->cache->guard.rate, (double)count,",
             "rate_spend(&best->cache->guard.rate, 0,"),
    mutation("the fleet shares its rate", "rate", "fleet_rate=30",
             core("roll"), "fleet_rate / core->roll.nodes", "fleet_rate"),
    mutation("an open breaker lets only probes through", "breaker", "fail_origin breaker=1",
             core("breaker"), "    if (!breaker->is_open)\n        return true;", "return true;"),
]


def mutate(edits, folder):
    texts = {}
    for path, old, new in edits:
        text = texts.get(path) or (ROOT / path).read_text()
        if text.count(old) != 1:
            raise LookupError(f"{path} has {old!r} {text.count(old)} times, not once")
        texts[path] = text.replace(old, new)
    for path, text in texts.items():
        (folder / Path(path).name).write_text(text)
    return [folder / Path(path).name for path in texts]


def simulate(program, steer, first, count):
    command = [program, "--first", str(first), "--count", str(count)]
    for word in steer.split():
        command += ["--set" if "=" in word else "--faults", word]
    return subprocess.run(command, capture_output=True, text=True)


def build(arguments, sources, program):
    subprocess.run([arguments.cc, "-w", *sources, *arguments.flags, "-o", program], check=True)
    return program


def catch(arguments, case, original, folder):
    mutant = build(arguments, mutate(case.edits, folder), folder / "mutant")
    seed = 0
    while seed < MAX_SEEDS:  # it goes on past violations that are only a side effect
        run = simulate(mutant, case.steer, seed + 1, MAX_SEEDS - seed)
        found = re.match(r"seed (\d+) violates (\S+)", run.stdout)
        if not found:
            break
        seed = int(found[1])
        if simulate(original, case.steer, seed, 1).returncode != 0:
            raise LookupError(f"seed {seed} fails without the mutation too")
        if re.fullmatch(case.checks, found[2]):
            return f"seed {seed}, {found[2]}"
    raise LookupError(f"not caught in {MAX_SEEDS} seeds {run.stderr}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of a rule's text")
    parser.add_argument("cc")
    parser.add_argument("flags", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        original = build(arguments, [], Path(name) / "original")
        for case in (case for case in MUTATIONS if arguments.only in case.rule):
            try:
                print(f"caught: {case.rule} ({catch(arguments, case, original, Path(name))})")
            except LookupError as error:
                print(f"FAILED: {case.rule}: {error}")
                failures += 1
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
