"""mrjob's Hadoop runner, which is left to find the `hadoop` command and the streaming jar by itself."""

import gzip
import hashlib
import json
import logging
import random
import sys
from collections import Counter, defaultdict
from itertools import pairwise

import pytest
from jobs.mr_broken import Broken
from jobs.mr_digests import Digests
from jobs.mr_followers import Followers
from jobs.mr_frequencies import Frequencies
from jobs.mr_word_count import WordCount
from mrjob.step import StepFailedException


@pytest.fixture
def run(root, caplog):
    """Runs a job, and returns its output pairs and the counters of each step."""
    caplog.set_level(logging.INFO)

    def run(job_class, inputs):
        options = ["-r", "hadoop", "--no-conf", "--hadoop-tmp-dir", root, "--python-bin", sys.executable]
        job = job_class([*options, *map(str, inputs)])
        with job.make_runner() as runner:
            runner.run()
            return list(job.parse_output(runner.cat_output())), runner.counters()

    return run


@pytest.mark.cluster
def test_several_steps(run, texts, words, caplog, check_jobs):
    groups = defaultdict(list)
    for word, count in sorted(Counter(words).items()):
        groups[count].append(word)
    output, counters = run(Frequencies, texts)
    assert output == sorted(groups.items(), reverse=True)
    records = [step["Map-Reduce Framework"]["Reduce output records"] for step in counters]
    assert records == [len(set(words)), len(groups), len(groups)]
    check_jobs(caplog.text, 3)


def test_combiner_and_counters(run, texts, words):
    output, [counters] = run(WordCount, texts)
    assert sorted(output) == sorted(Counter(words).items())
    own, framework = counters["Word count"], counters["Map-Reduce Framework"]
    assert own["lines read"] == framework["Map input records"] == sum(path.read_bytes().count(b"\n") for path in texts)
    assert own["records saved"] + own["records reduced"] == framework["Map output records"] == len(words)
    assert own["records reduced"] == framework["Reduce input records"] < len(words)


def test_sort_values(run, texts):
    followers = defaultdict(list)
    for path in texts:
        for line in path.read_text(encoding="utf-8").splitlines():
            for word, follower in pairwise(line.split()):
                followers[word].append(follower)
    output, _ = run(Followers, texts)
    # Values are sorted as mrjob encodes them.
    assert sorted(output) == sorted((word, sorted(values, key=json.dumps)) for word, values in followers.items())


def test_gzip_input(run, texts, words):
    packed = texts[0].with_suffix(".gz")
    packed.write_bytes(gzip.compress(texts[0].read_bytes()))
    output, _ = run(WordCount, [packed, *texts[1:]])
    assert sorted(output) == sorted(Counter(words).items())


def test_mapper_raw(run, tmp_path):
    contents = {f"blob{n}.bin": random.Random(n).randbytes(50_000) for n in range(3)}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    output, _ = run(Digests, [tmp_path / name for name in contents])
    digests = sorted((uri.rpartition("/")[2], digest) for uri, digest in output)
    assert digests == [(name, hashlib.sha256(content).hexdigest()) for name, content in contents.items()]


def test_traceback_is_the_probable_cause(run, texts, caplog):
    with pytest.raises(StepFailedException, match="Step 2 of 2 failed"):
        run(Broken, texts)
    [cause] = [message for message in caplog.messages if "Probable cause of failure" in message]
    assert "Traceback (most recent call last)" in cause
    assert "in refuse" in cause
    assert "ValueError: cannot reduce length" in cause
