// The dashboard polls the node's reports. Keys and messages are users' text: they go into the page
// only as text nodes.
'use strict';

const CHART_SECONDS = 120;
const RECENT_SECONDS = 10;
const LISTED_KEYS = 6;

// Each way that a read can end, with the series of the history that add up to it.
const OUTCOMES = [
  {label: 'Memory', colour: 'memory', series: ['memory']},
  {label: 'Redis', colour: 'redis', series: ['redis']},
  {label: 'Filter', colour: 'filter', series: ['filter']},
  {label: 'Origin', colour: 'origin', series: ['origin']},
  {label: 'Stale or fallback', colour: 'degraded', series: ['stale', 'fallback']},
  {label: 'Errors', colour: 'errors', series: ['invalid', 'overloaded', 'unavailable']},
];
const CHARTS = [
  {id: 'reads-chart', lines: OUTCOMES, stacked: true},
  {id: 'queries-chart', lines: [
    {label: 'Sent', colour: 'origin', series: ['queries']},
    {label: 'Failed', colour: 'errors', series: ['failed_queries']},
  ]},
  {id: 'latency-chart', logarithmic: true, lines: [
    {label: 'Memory', colour: 'memory', series: ['memory_p99_ms']},
    {label: 'Redis', colour: 'redis', series: ['redis_p99_ms']},
    {label: 'Origin', colour: 'origin', series: ['origin_p99_ms']},
  ]},
];

const byId = id => document.getElementById(id);
const sum = numbers => numbers.reduce((total, number) => total + number, 0);
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3}).format;
const percent = new Intl.NumberFormat('en', {style: 'percent', maximumFractionDigits: 1}).format;
const colourOf = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const row = (...cells) => element('tr', {}, ...cells.map(cell => element('td', {}, cell)));

// A page opened as user:password@host may not fetch by a relative address.
async function fetchJson(path) {
  const response = await fetch(`${location.origin}${location.pathname}v1/${path}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// ---- Traffic ----

function valuesOf(history, line) {
  const [first, ...others] = line.series.map(name => history[name]);
  return first.map((value, at) => value === null ? null : value + sum(others.map(other => other[at])));
}

function createChart({id, lines, stacked, logarithmic}) {
  const ticks = {color: () => colourOf('muted'), maxRotation: 0, maxTicksLimit: 5};
  const grid = {color: () => colourOf('line'), drawBorder: false};
  const datasets = lines.map(line => ({
    label: line.label,
    data: [],
    fill: stacked ? 'stack' : false,
    borderWidth: stacked ? 0 : 2,
    pointRadius: logarithmic ? 1 : 0,
    borderColor: () => colourOf(line.colour),
    backgroundColor: () => colourOf(line.colour),
  }));
  const isDecade = value => Number.isInteger(+Math.log10(value).toFixed(6));
  const y = logarithmic
    ? {type: 'logarithmic', suggestedMin: 0.001, suggestedMax: 10,
       ticks: {...ticks, maxTicksLimit: 99, callback: value => isDecade(value) ? compact(value) : null}}
    : {stacked, beginAtZero: true, suggestedMax: 4, ticks: {...ticks, callback: value => compact(value)}};
  return new Chart(byId(id), {
    type: 'line',
    data: {datasets},
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: {mode: 'index', intersect: false},
      plugins: {legend: {display: !stacked, align: 'end', labels: {boxWidth: 10, boxHeight: 10}}},
      scales: {x: {ticks: {...ticks, maxTicksLimit: 4}, grid: {display: false}}, y: {...y, grid}},
    },
  });
}

function showShares(history) {
  const seconds = Math.max(Math.min(history.time_ms.length, RECENT_SECONDS), 1);
  const rateOf = values => sum(values.slice(-RECENT_SECONDS)) / seconds;
  const rates = OUTCOMES.map(outcome => rateOf(valuesOf(history, outcome)));
  const total = sum(rates);
  byId('reads').textContent = compact(total);
  byId('kept').textContent = total ? percent(1 - rateOf(history.origin) / total) : '–';
  byId('queries').textContent = compact(rateOf(history.queries));
  byId('errors').textContent = compact(rates.at(-1));
  OUTCOMES.forEach((outcome, at) => {
    const share = total ? rates[at] / total : 0;
    byId('bar').children[at].style.flexGrow = share * 100;
    byId('legend').children[at].lastChild.textContent = ` ${percent(share)}`;
  });
}

async function showTraffic() {
  const history = await fetchJson(`reports/history/${CHART_SECONDS}`);
  showShares(history);
  for (const {id, lines} of CHARTS) {
    const chart = Chart.getChart(id);
    chart.data.labels = history.time_ms.map(time => new Date(time).toLocaleTimeString('en-GB'));
    lines.forEach((line, at) => chart.data.datasets[at].data = valuesOf(history, line));
    chart.options.plugins.legend.labels.color = colourOf('muted');
    chart.update();
  }
}

// ---- Diagnosis ----

function finding({kind, cache, origin, evidence, remedy, keys}, className) {
  const owner = cache ?? origin;
  return element('article', {className},
    element('h3', {}, kind.replaceAll('_', ' ') + (owner ? ` in ${owner}` : '')),
    element('p', {}, evidence + (keys?.length ? ` Keys: ${keys.join(', ')}` : '')),
    element('p', {className: 'muted'}, remedy));
}

function showHealth(text, isBad) {
  Object.assign(byId('health'), {textContent: text, className: isBad ? 'bad' : ''});
}

async function showDiagnosis() {
  const {incidents, advice} = await fetchJson('reports/doctor');
  const count = incidents.length;
  showHealth(count ? `${count} incident${count > 1 ? 's' : ''}` : 'Healthy', count > 0);
  byId('findings').replaceChildren(
    ...(count ? [] : [element('p', {}, 'No incident in the last minute.')]),
    ...incidents.map(incident => finding(incident, 'incident')),
    ...advice.map(item => finding(item, 'advice')));
}

// ---- Keys ----

async function explain(key) {
  byId('key').value = key;
  try {
    const fields = Object.entries(await fetchJson(`explain/${encodeURIComponent(key)}`));
    byId('explanation').replaceChildren(
      ...fields.map(([name, value]) => row(name.replaceAll('_', ' '), value.toLocaleString('en'))));
  } catch (error) {
    byId('explanation').replaceChildren(row(error.message));
  }
}

async function showKeys(name, describe) {
  const {keys} = await fetchJson(`reports/${name}`);
  const rows = keys.slice(0, LISTED_KEYS).map(item =>
    row(element('button', {type: 'button', onclick: () => explain(item.key)}, item.key), describe(item)));
  byId(name).replaceChildren(...(rows.length ? rows : [row(element('span', {className: 'muted'}, 'None seen.'))]));
}

// ---- Start ----

function repeat(period_ms, show) {
  show().catch(() => showHealth('No answer from the node', true))
    .finally(() => setTimeout(repeat, period_ms, period_ms, show));
}

const root = document.documentElement.classList;
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
const applyTheme = () => root.toggle('dark', (localStorage.theme ?? (prefersDark.matches && 'dark')) === 'dark');
prefersDark.onchange = applyTheme;
applyTheme();
byId('theme').onclick = () => localStorage.theme = root.toggle('dark') ? 'dark' : 'light';

byId('node').textContent = location.host;
byId('explain').onsubmit = event => {
  event.preventDefault();
  explain(byId('key').value);
};
for (const {label, colour} of OUTCOMES) {
  const [part, swatch] = [element('div', {}), element('i', {})];
  part.style.background = swatch.style.background = `var(--${colour})`;
  byId('bar').append(part);
  byId('legend').append(element('li', {}, swatch, label, element('b', {})));
}
CHARTS.forEach(createChart);
if (location.hash) explain(decodeURIComponent(location.hash.slice(1)));

repeat(1000, showTraffic);
repeat(2000, showDiagnosis);
repeat(2000, () => showKeys('hot', item => `${compact(item.count)} reads`));
repeat(2000, () => showKeys('missed', item => `${compact(item.count)} misses`));
repeat(5000, () => showKeys('big', item => item.bytes ? `${compact(item.bytes / 1024)} KB` : `${compact(item.elements)} elements`));
