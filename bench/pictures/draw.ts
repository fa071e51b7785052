// Draws the manual's pictures from what the built package does. Run it with `npm run pictures`.

import { AXIS, COLOURS, draw, INK, TEXT } from './chart';
import { admissions, ALGORITHMS, evenly, inSecond } from './traffic';

async function drawAlgorithms(): Promise<void> {
  const arrivals = evenly(40, 700, 2700);
  const rows = [{ name: 'offered', colour: INK, times: arrivals }];
  for (const [index, algorithm] of ALGORITHMS.entries()) {
    rows.push({
      name: algorithm,
      colour: COLOURS[index],
      times: await admissions({ limit: 10, algorithm }, arrivals),
    });
  }
  const totals = rows.map(({ times }) => {
    const peak = Math.max(...times.map((time) => inSecond(times, time)));
    return `${times.length} calls\nup to ${peak} in 1 s`;
  });
  const side = {
    ...AXIS,
    type: 'category',
    inverse: true,
    axisLine: { show: false },
    axisTick: { show: false },
  } as const;
  draw(
    'docs/images/algorithms.svg',
    'One burst at a limit of 10 a second: when each admitted call starts',
    340,
    {
      grid: { left: 115, right: 120, top: 40, bottom: 50 },
      xAxis: {
        ...AXIS,
        min: 0.5,
        max: 3.5,
        interval: 0.5,
        name: 'seconds',
        nameLocation: 'middle',
        nameGap: 28,
      },
      yAxis: [
        { ...side, data: rows.map(({ name }) => name) },
        { ...side, data: totals },
      ],
      series: rows.map(({ colour, times }, row) => ({
        type: 'scatter',
        symbol: 'rect',
        symbolSize: [2.5, 28],
        silent: true,
        itemStyle: { color: colour, opacity: 1 },
        data: times.map((time) => [time / 1000, row]),
      })),
    },
  );
}

async function drawWarmUp(): Promise<void> {
  const arrivals = [...evenly(150, 0, 14_000), ...evenly(150, 24_000, 30_000)];
  const perSecond = (times: readonly number[]): number[][] =>
    Array.from({ length: 30 }, (_, second) => [second + 0.5, inSecond(times, second * 1000)]);
  const lines = [{ name: 'offered', colour: INK, width: 1.5, times: arrivals }];
  for (const [index, algorithm] of ALGORITHMS.entries()) {
    const times = await admissions({ limit: 100, warmUp: '10s', algorithm }, arrivals);
    // Each is thinner than the one before, so that lines that coincide all stay visible.
    lines.push({ name: algorithm, colour: COLOURS[index], width: [8, 4.5, 2, 1.5][index], times });
  }
  draw(
    'docs/images/warm-up.svg',
    'A limit of 100 a second with a 10 s warm-up: a burst, a 10 s pause, and another',
    400,
    {
      grid: { left: 60, right: 20, top: 75, bottom: 50 },
      legend: { top: 34, textStyle: TEXT, icon: 'roundRect', itemHeight: 5 },
      xAxis: { ...AXIS, min: 0, max: 30, name: 'seconds', nameLocation: 'middle', nameGap: 28 },
      yAxis: {
        ...AXIS,
        max: 150,
        interval: 25,
        name: 'calls in each second',
        nameLocation: 'middle',
        nameGap: 40,
      },
      series: lines.map(({ name, colour, width, times }) => ({
        type: 'line',
        name,
        color: colour,
        symbol: 'none',
        silent: true,
        lineStyle: { width, type: name === 'offered' ? 'dashed' : 'solid' },
        data: perSecond(times),
      })),
    },
  );
}

void drawAlgorithms().then(drawWarmUp);
