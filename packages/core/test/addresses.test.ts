import fc from 'fast-check';
import ipaddr from 'ipaddr.js';
import { AddressSet, isAddressOrRange } from '../src/rules/addresses';

/** Few values for each byte, so that addresses often share a prefix. */
const bytes = (length: number) =>
  fc.array(fc.constantFrom(0, 0, 1, 128, 255), { minLength: length, maxLength: length });
const address = fc
  .oneof(bytes(4), bytes(16))
  .map((each) => ipaddr.process(ipaddr.fromByteArray(each).toString()));

it('agrees with ipaddr.js on which addresses are in a range, in any spelling', () => {
  const range = fc
    .tuple(address, fc.nat(128))
    .map(([base, bits]) => [base, bits % (base.toByteArray().length * 8 + 1)] as const);
  fc.assert(
    fc.property(fc.array(range, { maxLength: 4 }), fc.array(address), (ranges, others) => {
      const set = new AddressSet(ranges.map(([base, bits]) => `${base.toString()}/${bits}`));
      for (const asked of [...others, ...ranges.map(([base]) => base)]) {
        const expected = ranges.some(
          ([base, bits]) => base.kind() === asked.kind() && asked.match(base, bits),
        );
        const other =
          asked instanceof ipaddr.IPv4
            ? `::ffff:${asked.toString()}`
            : asked.toFixedLengthString().toUpperCase();
        expect([set.has(asked.toString()), set.has(other)]).toEqual([expected, expected]);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

it('finds every address that a rule may name, and takes any text', () => {
  const zoned = fc
    .tuple(fc.ipV6(), fc.constantFrom('%eth0', '%eth0.1', '%a-b'))
    .map((parts) => parts.join(''));
  const everything = new AddressSet(['0.0.0.0/0', '::/0']);
  fc.assert(
    fc.property(fc.oneof(fc.ipV4(), fc.ipV4Extended(), fc.ipV6(), zoned, fc.string()), (text) => {
      const isAddress = isAddressOrRange(text) && !text.includes('/');
      expect(everything.has(text)).toBe(isAddress);
      expect(new AddressSet(isAddress ? [text] : []).has(text)).toBe(isAddress);
    }),
    { seed: 1, numRuns: 3000 },
  );
});
