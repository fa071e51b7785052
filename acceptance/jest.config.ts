import type { Config } from 'jest';

/** Checks of the packed package, installed outside the checkout as a user would install it. */
const config: Config = {
  testMatch: ['<rootDir>/*.test.ts'],
  // Long enough for an install from git, which fetches the build tools and builds.
  testTimeout: 600_000,
  maxWorkers: 2,
  globalSetup: '<rootDir>/support/global-setup.ts',
  globalTeardown: '<rootDir>/support/global-teardown.ts',
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023', parser: { syntax: 'typescript' } } }] },
};

export default config;
