import { RedisServer } from '../test-support/redis-server';
import { samplesIn } from './support/manual';
import { asDeveloped, manifest, NODES } from './support/places';
import { Project } from './support/project';

// The first is a server, and has a test of its own.
const programs = samplesIn('ts').slice(1);

/** The libraries that the samples import, with their types, and what Nest loads by itself. */
function libraries(): Record<string, string> {
  const imported = programs.flatMap(({ text }) =>
    Array.from(text.matchAll(/^import .*'((?:@[\w-]+\/)?[\w-]+)[^']*';$/gm), ([, name]) => name),
  );
  const wanted = [...imported, ...imported.map((name) => `@types/${name}`), '@nestjs/platform-express'];
  return asDeveloped(...wanted.filter((name) => name in manifest.devDependencies));
}

let project: Project;
let complaints: string;
let redis: RedisServer;

beforeAll(async () => {
  redis = await RedisServer.start();
  project = await Project.withSpillway('samples', libraries());
  const files = programs.map(({ name, text }) => project.write(`${name}.mts`, text));
  complaints = await project.compile(files, 'nodenext', { skipLibCheck: true });
});

afterAll(() => redis.stop());

test('every program in the manual type-checks', () => {
  expect(complaints).toBe('');
});

test.each(programs)('$name runs and exits, on the oldest and the newest Node.js', async ({ name }) => {
  for (const node of [NODES[0], NODES.at(-1)!]) {
    await redis.command('FLUSHALL');
    await expect(project.run(node, `${name}.mjs`, { REDIS_URL: redis.url })).resolves.toBeDefined();
  }
});

test.each(samplesIn('yaml'))('$name loads as a rules file', async ({ name, text }) => {
  const file = project.write(
    'load.mjs',
    `import { Spillway } from 'spillway';
     import { loadRules } from 'spillway/config';
     const rules = await loadRules(process.env.RULES);
     new Spillway({ rules });
     console.log(Object.keys(rules).length);`,
  );
  const resources = await project.run(NODES[0], file, { RULES: project.write(`${name}.yaml`, text) });
  expect(Number(resources)).toBeGreaterThan(0);
});
