import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';

function joined(...paths: string[]): string {
  return paths.map((path) => readFileSync(path, 'utf8')).join('\n');
}

function hashSource(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}

/** The page as one response, and the headers that let nothing else run in it. */
export class Page {
  readonly html: string;
  readonly headers: OutgoingHttpHeaders;

  constructor() {
    const style = joined(require.resolve('uplot/dist/uPlot.min.css'), require.resolve('../browser/main.css'));
    const script = joined(
      require.resolve('uplot/dist/uPlot.iife.min.js'),
      require.resolve('../browser/main.js'),
    );
    this.html = joined(require.resolve('../browser/main.html'))
      .replace('</head>', () => `<style>${style}</style></head>`)
      .replace('</body>', () => `<script>${script}</script></body>`);
    this.headers = {
      'Cache-Control': 'no-store',
      'Content-Security-Policy': [
        "default-src 'none'",
        `script-src ${hashSource(script)}`,
        `style-src ${hashSource(style)}`,
        "connect-src 'self'",
        'img-src data:',
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
      ].join('; '),
      'Cross-Origin-Resource-Policy': 'same-origin',
      'Referrer-Policy': 'no-referrer',
      'X-Content-Type-Options': 'nosniff',
    };
  }
}
