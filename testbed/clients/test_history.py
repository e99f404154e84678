"""The history server in headless Chromium, and through yarn-api-client. $SCREENSHOTS names a folder to keep them in."""

import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from yarn_api_client import HistoryServer

MAPMILL = os.environ["MAPMILL_UNDER_TEST"]
TRAP = "<img src=x onerror=document.title='hit'><script>document.title='hit'</script>"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def server(shims):
    process = subprocess.Popen(
        [MAPMILL, "history", "serve", "--listen", "127.0.0.1:0"], stderr=subprocess.PIPE, text=True
    )
    yield process.stderr.readline().split()[-1]
    process.terminate()
    process.wait()


@pytest.fixture
def page(browser, request):
    page, complaints = browser.new_page(viewport={"width": 1200, "height": 900}), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
    page.close()
    assert not complaints


def command(name, *options):
    return [MAPMILL, "run", "-i", "in", "-j", "2", f"-Dmapreduce.job.name={name}", *options]


def run(name, *options):
    subprocess.run(command(name, *options), capture_output=True, check=False)
    return json.loads(subprocess.check_output([MAPMILL, "job", "status", "--json"]))["id"]


def write_visits(hot_share, hot_key="/index.html"):
    chance = random.Random(1)
    Path("in").mkdir()
    for day in range(6):
        keys = (hot_key if chance.random() < hot_share else f"/item/{chance.randrange(5000)}" for _ in range(20_000))
        Path("in", f"day{day}.log").write_text("".join(f"{key}\t1\n" for key in keys))


def test_running(server, page):
    write_visits(0)
    mapper = "cat; echo reporter:status:Waiting for the database >&2; until [ -e go ]; do sleep 0.1; done"
    with subprocess.Popen(command("Visits", "--map", mapper), stdout=subprocess.DEVNULL) as job:
        try:
            page.goto(server)
            page.get_by_role("link", name="Visits").click()
            expect(page.locator("h1 .state")).to_have_text("running")
            expect(page.locator("#tasks")).to_contain_text("Waiting for the database")
            expect(page.locator("#tasks .state.waiting")).to_have_count(5)
            # A refresh between the press and the release of a mouse button would lose the click.
            page.evaluate("document.querySelector('#properties summary').click()")
            page.evaluate("window.wasNotReloaded = true")
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(folder, "midway.png"), full_page=True)
        finally:
            Path("go").touch()
    assert job.returncode == 0
    expect(page.locator("h1 .state")).to_have_text("succeeded")
    assert page.evaluate("window.wasNotReloaded && !document.querySelector('#properties').open")


def test_finished(server, page):
    write_visits(0)
    job = run("Visits", "--map", "echo reading >&2; cat", "--reducers", "8", "-Ddb.password=hunter22")
    page.goto(f"{server}jobs/{job}")
    expect(page.locator("#progress")).to_contain_text("120,000 records")
    expect(page.locator("#settings")).to_contain_text("db.password<redacted>")
    expect(page.locator("#failures, #diagnosis .skew, .heavy")).to_have_count(0)
    expect(page.locator("#timeline a.map")).to_have_count(6)
    expect(page.locator(".sizes a")).to_have_count(8)
    page.locator("#timeline a.map").first.click()
    expect(page.locator("#log")).to_contain_text("reading")


def test_failed(server, page):
    write_visits(0)
    Path("in/day6.log").write_text("no tab\n")
    Path("parse.py").write_text("import sys\nfor line in sys.stdin:\n    page, count = line.split('\\t')\n")
    job = run("Visits", "--map", "python3 parse.py", "-Dmapreduce.map.maxattempts=2")
    page.goto(f"{server}jobs/{job}")
    expect(page.locator("section").first).to_contain_text(re.compile("day6.log.*ValueError", re.DOTALL))
    expect(page.locator("#timeline a.failed")).to_have_count(2)
    page.locator("#failures summary").first.click()
    expect(page.locator("#failures .log").first).to_be_visible()


def test_skewed_report(page):
    write_visits(0.4)
    job = run("Visits", "--reducers", "8")
    subprocess.run([MAPMILL, "job", "report", job, "-o", "report.html"], check=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("report.html").resolve().as_uri())
    expect(page.locator("#diagnosis .skew code")).to_have_text("/index.html")
    expect(page.locator(".sizes .heavy")).to_have_count(1)
    assert len(requests) == 1


def test_a_jobs_text_stays_text(server, page):
    write_visits(0.9, TRAP)
    Path("trap").write_text(f"{TRAP}\nreporter:status:{TRAP}\nreporter:counter:{TRAP},{TRAP},1\n")
    job = run(TRAP, "--map", "cat trap >&2; cat", "--reducers", "2", f"-D{TRAP}")
    for path in ("", f"?q={TRAP}", f"jobs/{job}?attempt=m_000000_0", f"jobs/{job}"):
        page.goto(server + path)
        expect(page.locator("main")).to_contain_text(TRAP)
        expect(page.locator("img, main script")).to_have_count(0)


def test_search(server, page):
    write_visits(0)
    for name, mapper in [("Visits by page", "cat"), ("Visits by hour", "false"), ("Orders", "cat")]:
        run(name, "--map", mapper)
    page.goto(server)
    for words, count in [("visits failed", 1), ("nothing", 0), ("VISITS", 2), ("", 3)]:
        page.get_by_label("Search jobs").fill(words)
        page.keyboard.press("Enter")
        expect(page.locator("#jobs a")).to_have_count(count)


def test_yarn_api_client(server):
    write_visits(0)
    job, client = run("Visits", "--reducers", "2"), HistoryServer(server.rstrip("/"))
    assert client.application_information().data["historyInfo"]["startedOn"] > 0
    assert [it["id"] for it in client.jobs(state="SUCCEEDED", limit=5).data["jobs"]["job"]] == [job]
    assert not client.jobs(state="FAILED").data["jobs"]
    assert client.job(job).data["job"]["successfulMapAttempts"] == 6
    assert len(client.job_attempts(job).data["jobAttempts"]["jobAttempt"]) == 1
    assert {"name": "mapreduce.job.name", "value": "Visits", "source": ["job.xml"]} in client.job_conf(job).data[
        "conf"
    ]["property"]
    totals = {
        it["name"]: it
        for group in client.job_counters(job).data["jobCounters"]["counterGroup"]
        for it in group["counter"]
    }
    assert totals["MAP_INPUT_RECORDS"]["totalCounterValue"] == totals["MAP_INPUT_RECORDS"]["mapCounterValue"] == 120_000

    records = 0
    for task in (it["id"] for it in client.job_tasks(job, job_type="r").data["tasks"]["task"]):
        attempt = client.job_task(job, task).data["task"]["successfulAttempt"]
        assert client.task_attempts(job, task).data["taskAttempts"]["taskAttempt"] == [
            client.task_attempt(job, task, attempt).data["taskAttempt"]
        ]
        groups = client.task_counters(job, task).data["jobTaskCounters"]["taskCounterGroup"]
        assert (
            groups
            == client.task_attempt_counters(job, task, attempt).data["jobTaskAttemptCounters"][
                "taskAttemptCounterGroup"
            ]
        )
        records += sum(
            it["value"] for group in groups for it in group["counter"] if it["name"] == "REDUCE_INPUT_RECORDS"
        )
    assert records == 120_000
