import { describeWith } from '../../test-support/describe-with';
import { runExample } from './program';

describeWith('redis-server', 'the cluster example', () => {
  test('goes through an outage with no errors, and exits', async () => {
    const { printed, exited } = runExample('cluster/main.js');
    expect(await exited).toBe(0);
    const rows = [...printed.out.matchAll(/(\d+) +(\d+) +(\d+) +\d+ ms$/gm)];
    expect(rows).toHaveLength(9);
    for (const [, admitted, refused, errors] of rows) {
      expect([Number(admitted) > 0, Number(refused) > 0, errors]).toEqual([true, true, '0']);
    }
    for (const name of ['A', 'B', 'C']) {
      expect(printed.out).toMatch(new RegExp(`${name}: the store is down[^]*${name}: the store is up`));
    }
  }, 60_000);
});
