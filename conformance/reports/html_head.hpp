// The <head> and style sheet that the HTML reports of `isokern conform` and `isokern bench` share.
#pragma once

#include <string>

namespace isokern::conformance {

inline std::string html_head(const std::string& title) {
  return R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"/>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"/>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<title>)" +
         title + R"(</title>
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1c2126; --dim: #57606a; --line: #d0d7de; --panel: #f4f6f8;
  --good: #116329; --bad: #a40e26; --bad-fill: #ffe3e0; --odd: #6f4400; --odd-fill: #fff3c4; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1318; --ink: #e4eaf0; --dim: #a0aab5; --line: #363d46; --panel: #1a2028;
    --good: #62d27a; --bad: #ffa198; --bad-fill: #48191c; --odd: #f0c862; --odd-fill: #3a2e0c; }
}
body { max-width: 72rem; margin: 0 auto; padding: 1rem 1.25rem 3rem; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; }
h1 { font-size: 1.6rem; }
h2 { font-size: 1.25rem; margin: 2.2rem 0 .6rem; padding-bottom: .2rem; border-bottom: 1px solid var(--line); }
h3 { font-size: 1rem; margin: 1.2rem 0 .4rem; }
p { margin: .3rem 0; }
small { color: var(--dim); font-size: .9em; font-weight: normal; }
code, pre { font: 13px/1.45 ui-monospace, monospace; }
pre { margin: .3rem 0; padding: .5rem .7rem; max-height: 22rem; overflow: auto; background: var(--panel);
  white-space: pre-wrap; }
h3, p, pre, li, summary { overflow-wrap: anywhere; }
summary { cursor: pointer; padding: .15rem 0; }
.fault p, .fault pre { margin-left: 1.1rem; }
.fault[open] { margin-bottom: .6rem; }
.fold { margin-bottom: .9rem; }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); gap: .8rem; }
.card { border: 1px solid var(--line); border-radius: 6px; overflow: hidden; padding-bottom: .4rem; }
.card h3 { display: flex; justify-content: space-between; gap: 1rem; margin: 0 0 .4rem; padding: .45rem .8rem; }
.card h3 span { white-space: nowrap; }
.card h3.passed, .card h3.skipped { background: var(--panel); }
.card p { margin: .15rem .8rem; }
svg { display: block; max-width: 56rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { border: 1px solid var(--line); padding: .2rem .6rem; text-align: left; vertical-align: top; }
th { background: var(--panel); font-weight: 600; }
.groups { white-space: nowrap; }
.groups tr:last-child { border-top: 2px solid var(--dim); font-weight: 600; }
.matrices { display: flex; flex-wrap: wrap; column-gap: 2rem; }
.matrix td, .matrix th + th { min-width: 1.6rem; padding: .2rem .3rem; text-align: center; }
.passed { color: var(--good); }
.failed { color: var(--bad); background: var(--bad-fill); font-weight: 600; }
.inexact { color: var(--odd); background: var(--odd-fill); }
.skipped { color: var(--dim); }
span.failed, span.inexact { padding: 0 .3rem; border-radius: 3px; }
</style>
</head>
)";
}

}  // namespace isokern::conformance
