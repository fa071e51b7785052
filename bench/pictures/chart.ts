import { writeFileSync } from 'node:fs';
import { init } from 'echarts';
import type { EChartsOption } from 'echarts';

/** Middle tones on no background, so that one picture suits light and dark pages. */
export const INK = '#76808c';
export const COLOURS: readonly string[] = ['#2f81f7', '#d9730d', '#1f9d63', '#b060e0'];

export const TEXT = { color: INK, fontSize: 14 };

/** What every axis looks like. */
export const AXIS = {
  axisLabel: TEXT,
  nameTextStyle: TEXT,
  axisLine: { lineStyle: { color: INK } },
  splitLine: { lineStyle: { color: INK, opacity: 0.25 } },
};

/** Draws a chart into an SVG file. */
export function draw(path: string, title: string, height: number, option: EChartsOption): void {
  const chart = init(null, null, { renderer: 'svg', ssr: true, width: 860, height });
  chart.setOption({
    animation: false,
    textStyle: { fontFamily: 'Helvetica, Arial, sans-serif' },
    title: { text: title, left: 0, top: 0, textStyle: { ...TEXT, fontSize: 16 } },
    ...option,
  });
  writeFileSync(path, chart.renderToSVGString());
  chart.dispose();
}
