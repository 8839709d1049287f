# SPDX-License-Identifier: MIT
"""Each fault that can strike a job, on each job of the self-test: `make check-sweep`.

A run holds only the stage that the job belongs to, since there are a thousand runs.
STAGES=NAME,... narrows the sweep. A guest uses one CPU, so two share the work: HALF=0 takes the
even jobs of each stage, and HALF=1 the odd.
"""

import os
import re
import shlex

from support import ROOT
from tool_support import in_guest

# The fault, what arms it, and words of the failure. What follows "then" is set under the held job.
AT_ONCE = [
    ("crash", "crash=1", "the card crashed"),
    ("bus-error", "bus-error=1", "could not reach"),
    ("wrong-result", "wrong-result=1", r"not -?(\d|inf|nan)"),
    ("wrong-events", "wrong-events=1", "the count of event 0"),
    ("repeat-completion", "repeat-completion=1", "holds the completion of job"),
    ("invent-completion", "invent-completion=1", "never submitted"),
    ("false-completion", "false-offset=100 false-value=1 false-completion=1", "stray bits"),
    ("crash-now", "hold=1 then crash-now=1", "the card crashed"),
    ("poke", "false-offset=3072 false-value=3 hold=1 then poke=1", "the card crashed"),
]
# These mostly wait for the driver's watchdog, so each gets a card to itself, beside the others.
WAITING = [
    ("ones-from", "hold=1 then ones-from=1", "the card crashed"),
    ("lose-irq", "hold=1 then lose-irq=1", "sent no interrupt"),
]
TIMING_OUT = [
    ("hang", "hang=1", "it hung"),
    ("hold", "hold=1", "it hung"),
    ("lose-completion", "lose-completion=1", "no completion came"),
    ("wrong-tag", "false-offset=0 false-value=0 false-completion=1", "the wrong tag"),
]
WORDS = {name: words for name, _, words in AT_ONCE + WAITING + TIMING_OUT}

# These are not faults of a job: test_selftest.py has each. power-off is ones-from, and a re-plug.
ELSEWHERE = {"skip", "false-offset", "false-value", "false-register", "repeat-irq", "send-irq"}
ELSEWHERE |= {"fail-reset", "fail-boot", "hang-boot", "power-off"}

STAGES = os.environ.get("STAGES", "")
FIRST, STEP = (int(os.environ["HALF"]), 2) if "HALF" in os.environ else (0, 1)
SCRIPT = f"stages={shlex.quote(STAGES)} first={FIRST} step={STEP}"
SCRIPT += r"""
qnpu-vm plug 1
qnpu-vm plug 2
for address in $DRIVER/0000:*; do echo on >$address/power/control; done

jobs_of() {
    qnpu-simctl 0 jobs-started=0
    qrt selftest -d npu0 "$@" >$TMPDIR/stages
    qnpu-simctl 0 jobs-started
}

# strike CARD STAGE JOB SETTINGS: sets status, the stage's row, and how many jobs were left to skip.
strike() {
    qnpu-simctl $1 skip=$3 ${4% then *}
    qrt selftest -d npu$1 --stage $2 >$TMPDIR/out$1 &
    if [ "${4#* then }" != "$4" ]; then
        while kill -0 $! 2>/dev/null && [ "$(qnpu-simctl $1 stalled)" = 0 ]; do usleep 50000; done
        qnpu-simctl $1 ${4#* then } hold=0
    fi
    wait $! && status=0 || status=$?
    left=$(qnpu-simctl $1 skip skip=0 hold=0 hang=0 ones-from=0 \
        lose-completion=0 false-completion=0)
    case $4 in *ones-from*) echo 1 >$DRIVER/0000:0$(($1 + 1)):00.0/reset_card ;; esac
    { read -r _; read -r _; read -r _; read -r row; } <$TMPDIR/out$1
}

# On a busy machine a sound job can pass the short time limit. Such a run is repeated.
sweep() {
    while read -r stage count; do
        for job in $(seq $first $step $((count - 1))); do
            for _ in 1 2 3 4 5; do
                strike $1 $stage $job "$3"
                case $left:$2:$row in 0:hang:* | 0:hold:*) break ;; *"it hung"*) ;; *) break ;; esac
            done
            echo "$2 $stage $job $left $status $row"
        done
    done <$TMPDIR/counts >>$TMPDIR/results$1
}

run jobs_of ${stages:+--stage $stages}
for stage in $(awk '$2 == "passed" { print $1 }' $TMPDIR/stages); do
    echo $stage $(jobs_of --stage $stage)
done >$TMPDIR/counts
run cat $TMPDIR/counts
"""


def side_by_side(*cards):
    lines = (
        "(" + "".join(f"sweep {card} {name} '{arm}';" for name, arm, _ in rows) + ") &\n"
        for card, rows in enumerate(cards)
    )
    return "".join(lines) + "wait\n"


SCRIPT += side_by_side(AT_ONCE, WAITING[:1], WAITING[1:])
SCRIPT += "echo 200 >$JOB_TIMEOUT\n" + side_by_side(TIMING_OUT[:2], TIMING_OUT[2:3], TIMING_OUT[3:])
SCRIPT += "run cat $TMPDIR/results?\n"


def test_no_fault_is_left_out():
    header = (ROOT / "tools/sim/control.h").read_text()
    faults = header[header.index("Faults of a job") : header.index("What the card is")]
    assert set(re.findall(r'X\(\w+, "([\w-]+)"', faults)) - set(WORDS) == ELSEWHERE


@in_guest(SCRIPT, machine="sweep")
def test_each_fault_fails_the_stage_that_it_strikes(runs):
    total, counts, results = (run.text() for run in runs)
    stages = {stage: int(count) for stage, count in map(str.split, counts.splitlines())}
    assert sum(stages.values()) == int(total) > (0 if STAGES else 60)
    jobs = [(stage, str(n)) for stage in stages for n in range(FIRST, stages[stage], STEP)]

    seen, missed = {fault: [] for fault in WORDS}, []
    for line in results.splitlines():
        fault, stage, job, rest = line.split(" ", 3)
        seen[fault].append((stage, job))
        if not re.match(rf"0 1 {stage} +failed .*{WORDS[fault]}", rest):
            missed.append(line)
    assert missed == []
    assert seen == dict.fromkeys(WORDS, jobs)
