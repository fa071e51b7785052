import { rmSync } from 'node:fs';
import { scratch } from './places';

export default function globalTeardown(): void {
  rmSync(scratch(), { recursive: true, force: true });
}
