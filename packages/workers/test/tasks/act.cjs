const { spawnSync } = require('node:child_process');
const { threadId } = require('node:worker_threads');

// `shared` is an Int32Array that the test also holds.
const actions = {
  echo: ({ value }) => value,
  id: () => threadId,
  uncopiable: () => ({ method() {} }),
  domException: () => AbortSignal.abort().throwIfAborted(),
  throw: () => Promise.reject(new RangeError('bad input')),
  exit: () => process.exit(3),
  crash: () => new Promise(() => setTimeout(() => JSON.parse('{'))),
  spin({ shared }) {
    for (;;) Atomics.add(shared, 0, 1);
  },
  hold({ shared }) {
    Atomics.wait(shared, 0, 0);
    return threadId;
  },
  // A thread cannot be stopped inside a native call. This one lasts until the test removes the file it makes.
  block: ({ path }) =>
    spawnSync(process.execPath, [
      '-e',
      "fs.writeFileSync(process.argv[1], ''); setInterval(() => fs.existsSync(process.argv[1]) || process.exit(), 5)",
      path,
    ]),
};

module.exports = (task) => actions[task.act](task);
