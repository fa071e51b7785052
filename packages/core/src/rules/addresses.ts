import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

type Range = [ipaddr.IPv4 | ipaddr.IPv6, number];

/** Node's test comes first because ipaddr.js also takes forms such as `10.1`, which are mistakes in a rule. */
export function isAddressOrRange(text: string): boolean {
  return isIP(text) !== 0 || (isIP(text.split('/')[0]) !== 0 && ipaddr.isValidCIDR(text));
}

/** An address in the one spelling that keys and overrides use. Other text is returned as it is. */
export function canonicalAddress(text: string): string {
  return text.includes(':') && isIP(text) === 6 && ipaddr.isValid(text)
    ? ipaddr.process(text).toString()
    : text;
}

function toRange(text: string): Range {
  const [address, bits] = ipaddr.parseCIDR(text);
  const mapped = address instanceof ipaddr.IPv6 && address.isIPv4MappedAddress() && bits >= 96;
  return mapped ? [address.toIPv4Address(), bits - 96] : [address, bits];
}

/** An address as one number. */
function valueOf(address: Range[0]): bigint {
  if (address instanceof ipaddr.IPv6)
    return address.parts.reduce((value, part) => (value << 16n) | BigInt(part), 0n);
  return BigInt(address.octets.reduce((value, octet) => value * 256 + octet));
}

/** Addresses and CIDR ranges. A look-up takes a step for each length of prefix, however long the list is. */
export class AddressSet {
  private readonly addresses: ReadonlySet<string>;
  /** For each family, the ranges' prefixes by the number of bits that they leave free. */
  private readonly ranges = { ipv4: new Map<bigint, Set<bigint>>(), ipv6: new Map<bigint, Set<bigint>>() };

  constructor(members: readonly string[]) {
    this.addresses = new Set(members.filter((text) => !text.includes('/')).map(canonicalAddress));
    for (const [address, bits] of members.filter((text) => text.includes('/')).map(toRange)) {
      const family = this.ranges[address.kind()];
      const free = BigInt(address.toByteArray().length * 8 - bits);
      family.set(free, (family.get(free) ?? new Set<bigint>()).add(valueOf(address) >> free));
    }
  }

  has(text: string): boolean {
    const canonical = canonicalAddress(text);
    if (this.addresses.has(canonical)) return true;
    const isV6 = canonical.includes(':');
    const family = isV6 ? this.ranges.ipv6 : this.ranges.ipv4;
    if (family.size === 0 || isIP(canonical) === 0) return false;
    const value = valueOf(
      isV6 ? ipaddr.IPv6.parse(canonical.split('%', 1)[0]) : ipaddr.IPv4.parse(canonical),
    );
    for (const [free, prefixes] of family) if (prefixes.has(value >> free)) return true;
    return false;
  }
}
