"""bench/peers.py runs a sweep's calls in PyTorch, on operands of the same shapes. usage: sweep.py ISOKERN"""

import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

if importlib.util.find_spec("torch") is None:
    sys.exit(77)

BENCH = Path(__file__).parents[2] / "bench"
sys.path.insert(0, str(BENCH))
sys.dont_write_bytecode = True
import torch_calls  # noqa: E402

with tempfile.TemporaryDirectory() as folder:
    report = Path(folder) / "sweep.json"
    subprocess.run([sys.argv[1], "bench", "--sweep", "3", "--quick", "--device", "cpu", "--json", report], check=True)
    # Other tests share the cores, so which times are in doubt is chance. Here only the first is.
    saved = json.loads(report.read_text())
    for run in saved["benchmarks"]:
        run.pop("doubt", None)
    saved["benchmarks"][0]["doubt"] = 1
    report.write_text(json.dumps(saved))
    text = subprocess.check_output([sys.executable, "-B", BENCH / "peers.py", report, "cpu"], text=True)

print(text)
assert text.count("is in doubt, so it is left out") == 1
assert int(re.search(r"Over (\d+) calls of seed 3, the geometric mean is", text)[1]) >= 40
calls = [json.loads(value) for key, value in saved["context"].items() if key.startswith("isokern_call:")]
for operand in (operand for call in calls for operand in call["operands"]):
    x = torch_calls.make_operand(operand, "cpu")
    assert list(x.shape) == operand["shape"], operand
    if operand["view"] == "transposed":
        assert x.permute(operand["axes"]).is_contiguous(), operand
