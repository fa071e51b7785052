import type { Draft, Translation } from './translation';

/** Lists of callers to allow or to deny. */
export const authority: Translation = {
  fields: ['resource', 'limitApp', 'strategy'],

  translate(rule, _resource, [first]): Draft {
    if (rule !== first) {
      const message = `already has the rule authority[${first.path[1]}], and Sentinel uses only one. Join them`;
      throw rule.fault('resource', message);
    }
    const names = rule.text('limitApp').split(',');
    const caller = names.map((name) => name.trim()).filter((name) => name !== '');
    if (caller.length === 0) throw rule.expected('limitApp', 'names with commas between them');
    return { [rule.choice('strategy', ['allow', 'deny'], 'allow')]: { caller } };
  },
};
