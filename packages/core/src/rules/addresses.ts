import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

type Range = [ipaddr.IPv4 | ipaddr.IPv6, number];

/** Node's test comes first because ipaddr.js also takes forms such as `10.1`, which are mistakes in a rule. */
export function isAddressOrRange(text: string): boolean {
  return isIP(text) !== 0 || (isIP(text.split('/')[0]) !== 0 && ipaddr.isValidCIDR(text));
}

/** The address that a text spells, as IPv4 where it is mapped. */
function parse(text: string): Range[0] | undefined {
  const family = isIP(text);
  if (family === 0) return undefined;
  if (family === 4) return ipaddr.IPv4.parse(text);
  const address = ipaddr.IPv6.parse(text.split('%', 1)[0]);
  return address.isIPv4MappedAddress() ? address.toIPv4Address() : address;
}

/** An address in the one spelling that keys and overrides use. Other text is returned as it is. */
export function canonicalAddress(text: string): string {
  return (text.includes(':') && parse(text)?.toString()) || text;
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
    const { addresses, ranges } = this;
    if (addresses.has(text)) return true;
    const isV6 = text.includes(':');
    const address = isV6 || ranges.ipv4.size > 0 ? parse(text) : undefined;
    if (address === undefined) return false;
    if (isV6 && addresses.size > 0 && addresses.has(address.toString())) return true;
    const family = ranges[address.kind()];
    if (family.size === 0) return false;
    const value = valueOf(address);
    for (const [free, prefixes] of family) if (prefixes.has(value >> free)) return true;
    return false;
  }
}
