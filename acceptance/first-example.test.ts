import { pathToFileURL } from 'node:url';
import request from 'supertest';
import { samplesIn } from './support/manual';
import { asDeveloped, CHECKOUT, NODES } from './support/places';
import { LOADERS, Project } from './support/project';
import { run } from './support/run';

const [example] = samplesIn('ts');
const path = /app\.get\(\s*'([^']+)'/.exec(example.text)![1].replace(/:\w+/g, '1');

/** More than the example's limit. */
const MOST_REQUESTS = 2000;

async function statusesUntilRefused(url: string): Promise<number[]> {
  const statuses = new Set<number>();
  for (let sent = 0; sent < MOST_REQUESTS && !statuses.has(429); sent++) {
    statuses.add((await request(url).get(path)).status);
  }
  return [...statuses];
}

/** Git knows only what is committed, so that is what this installs. */
async function fromGit(): Promise<object> {
  const commit = await run('git', ['rev-parse', 'HEAD'], { cwd: CHECKOUT });
  return { spillway: `git+${pathToFileURL(CHECKOUT).href}#${commit.trim()}` };
}

describe.each([
  { origin: 'tarball', source: async () => ({}) },
  { origin: 'git', source: fromGit },
])("the README's first example, installed from $origin", ({ origin, source }) => {
  let project: Project;

  beforeAll(async () => {
    const dependencies = { ...asDeveloped('express', '@types/express'), ...(await source()) };
    project = await Project.withSpillway(`from-${origin}`, dependencies);
  });

  test.each(['bundler', 'node10'] as const)('type-checks under the %s resolution', async (resolution) => {
    expect(await project.compile([project.write('app.ts', example.text)], resolution)).toBe('');
  });

  test('type-checks under node16, then answers and refuses, by require and by import', async () => {
    expect(await project.compile(project.writeBoth('app', example.text), 'node16')).toBe('');
    for (const node of NODES) {
      for (const { output } of LOADERS) {
        expect(await project.serve(node, [`app.${output}`], statusesUntilRefused)).toEqual([200, 429]);
      }
    }
  });
});
