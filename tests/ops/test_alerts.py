"""The alerts, the scaler's query and the dashboard's, as Prometheus evaluates them."""

import pytest
import yaml

from tests.ops.manifests import alerts, dashboard_queries, scaler
from tests.ops.programs import run
from tests.support.processes import ROOT

pytestmark = pytest.mark.slow

# One value a minute, in promtool's notation: a start, a step, and how many steps.
HEALTHY = {
    "ready": "1+0x90",
    'store_up part="database"': "1+0x90",
    'call_errors_total reason="STORAGE_FULL"': "0+0x90",
    'call_errors_total reason="SESSION_NOT_FOUND"': "0+5x90",
    "runnable_pages": "200+0x90",
    'pages_total status="ok"': "0+100x90",
    'pages_total status="blank"': "0+20x90",
    'pages_total status="looped"': "0+1x90",
    'checks_total outcome="full"': "0+90x90",
    'checks_total outcome="illegible"': "0+10x90",
    'checks_total outcome="busy"': "0+1x90",
    "engine_deaths_total": "0+0x70 1+0x20",
    'windows_total context="carried"': "0+100x90",
    'windows_total context="rebuilt"': "0+1x90",
    'stale_credentials kind="tokens"': "0+0x90",
}
NOTHING_READ = {name: "0+0x90" for name in HEALTHY if name.startswith(("pages", "windows"))}
TROUBLES = {
    "PagestreamDown": {"ready": "0+0x90"},
    "PagestreamStoreDown": {'store_up part="database"': "0+0x90"},
    "PagestreamStorageFull": {'call_errors_total reason="STORAGE_FULL"': "0+0x85 1+0x5"},
    "PagestreamStalled": NOTHING_READ,
    "PagestreamBacklog": {"runnable_pages": "9000+0x90"},
    "PagestreamEngineDying": {"engine_deaths_total": "0+0x70 1 2 3+0x20"},
    "PagestreamTailsLost": {'windows_total context="rebuilt"': "0+10x90"},
    "PagestreamPagesFlagged": {'pages_total status="looped"': "0+10x90"},
    "PagestreamPagesUnchecked": {'checks_total outcome="busy"': "0+10x90"},
    "PagestreamCredentialsStale": {'stale_credentials kind="tokens"': "1+0x90"},
}


def case(series, query, expected, pods=("a",)):
    def selector(name, pod):
        metric, *labels = name.split()
        labels += ['namespace="pagestream"', f'pod="{pod}"']
        return f"pagestream_{metric}{{{','.join(labels)}}}"

    return {
        "interval": "1m",
        "input_series": [
            {"series": selector(name, pod), "values": values}
            for name, values in series.items()
            for pod in pods
        ],
        "promql_expr_test": [{"expr": query, "eval_time": "90m", "exp_samples": expected}],
    }


@pytest.fixture
def promtool(tmp_path):
    def evaluate(rules, cases):
        groups = {"groups": [{"name": "all", "rules": rules}]}
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump(groups))
        tests = {"rule_files": ["rules.yaml"], "tests": cases}
        (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
        run("promtool", "test", "rules", "tests.yaml", cwd=tmp_path)

    return evaluate


def test_each_trouble_fires_its_alert_and_no_other(promtool):
    def fires(series, *names):
        expected = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names]
        return case(series, 'count by (alertname) (ALERTS{alertstate="firing"})', expected)

    assert TROUBLES.keys() == alerts().keys()
    idle = HEALTHY | NOTHING_READ | {"runnable_pages": "0+0x90"}
    cases = [fires(HEALTHY), fires(idle), fires({}, "PagestreamDown")]
    cases += [fires(HEALTHY | series, name) for name, series in TROUBLES.items()]
    promtool(list(alerts().values()), cases)


def test_each_alert_has_its_entry_in_the_docs():
    page = (ROOT / "docs/operations.md").read_text()
    assert [name for name in alerts() if f"| `{name}` |" not in page] == []


def test_the_scaler_counts_the_store_once_and_one_long_document_as_little(promtool):
    def counts(pages, sessions, expected):
        series = {"runnable_pages": f"{pages}+0x90", "runnable_sessions": f"{sessions}+0x90"}
        return case(series, scaler()["query"], [{"labels": "{}", "value": expected}], "abc")

    cases = [counts(600, 30, 600), counts(10_000, 1, 50), counts(0, 0, 0)]
    promtool([], [*cases, case({}, scaler()["query"], [])])


def test_the_dashboards_queries_can_be_evaluated(promtool):
    rules = [{"record": f"panel{n}", "expr": query} for n, query in enumerate(dashboard_queries())]
    promtool(rules, [case(HEALTHY, "sum(panel0)", [{"labels": "{}", "value": 200}])])
