import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

type Range = [ipaddr.IPv4 | ipaddr.IPv6, number];

/** Node's test comes first because ipaddr.js also takes forms such as `10.1`, which are mistakes in a rule. */
export function isAddressOrRange(text: string): boolean {
  return isIP(text) !== 0 || (isIP(text.split('/')[0]) !== 0 && ipaddr.isValidCIDR(text));
}

/** An address in the one spelling that keys and overrides use. Other text is returned as it is. */
export function canonicalAddress(text: string): string {
  return isIP(text) === 6 && ipaddr.isValid(text) ? ipaddr.process(text).toString() : text;
}

function toRange(text: string): Range {
  const [address, bits] = ipaddr.parseCIDR(text);
  const mapped = address instanceof ipaddr.IPv6 && address.isIPv4MappedAddress() && bits >= 96;
  return mapped ? [address.toIPv4Address(), bits - 96] : [address, bits];
}

/** Addresses and CIDR ranges. */
export class AddressSet {
  private readonly addresses: ReadonlySet<string>;
  private readonly ranges: readonly Range[];

  constructor(members: readonly string[]) {
    this.addresses = new Set(members.filter((text) => !text.includes('/')).map(canonicalAddress));
    this.ranges = members.filter((text) => text.includes('/')).map(toRange);
  }

  has(text: string): boolean {
    if (this.addresses.has(canonicalAddress(text))) return true;
    if (this.ranges.length === 0 || !ipaddr.isValid(text)) return false;
    const address = ipaddr.process(text);
    return this.ranges.some((range) => range[0].kind() === address.kind() && address.match(range));
  }
}
