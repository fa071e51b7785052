import { subjectName } from '../harness';
import { measure, serve } from './workload';
import type { Workload } from './workload';

/** Each is loaded only where it is used, so that no server carries another framework. */
const WORKLOADS: Readonly<Record<string, () => Promise<Workload>>> = {
  express: async () => (await import('./express.js')).expressAdmitted,
  refused: async () => (await import('./express.js')).expressRefused,
  koa: async () => (await import('./koa.js')).koaAdmitted,
  nest: async () => (await import('./nest.js')).nestAdmitted,
};

async function main(names: readonly string[]): Promise<void> {
  for (const name of names.length > 0 ? names : Object.keys(WORKLOADS)) {
    const { subjects, report } = await WORKLOADS[name]();
    const subject = subjectName();
    if (subject !== undefined) return serve(subjects[subject]);
    report(await measure(__filename, name, subjects));
  }
}

void main(process.argv.slice(2));
