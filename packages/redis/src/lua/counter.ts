// Reading and writing counters. Format 1 of a counter is little-endian doubles:
//
//   at, amount      the latest amount, and its time
//   earlier         a sliding window's earlier runs in sum, or a bucket's pace in cost per millisecond
//   bannedUntil     only if there is a ban, or runs
//   runs            a sliding window's earlier runs, oldest first, each a time and an amount

/** Redis may count an expiry from a moment a little before the script's `now`. */
const EXPIRY_MARGIN_MS = 10;

/** About 30,000 years. Redis refuses an expiry that does not fit in 64 bits. */
const LONGEST_LIFE_MS = 1e15;

const FIELDS = 'at, amount, earlier, bannedUntil, runs, life';

/** The counter in hand. Once a call has several, those out of hand are `parked` until the batch ends. */
export const DECLARE_COUNTER = `
local key, ${FIELDS}
local parked, lastLife, expiry`;

const LOAD = `
-- What is no counter reads as empty, and is overwritten: it must not fail the whole batch.
local value = redis.pcall('GET', key)
local size = value and #value or 0
${FIELDS} = 0, 0, 0, 0, '', 0
if size == 24 then
  at, amount, earlier = unpack('<ddd', value)
elseif size >= 32 and size % 16 == 0 then
  at, amount, earlier, bannedUntil = unpack('<dddd', value)
  runs = value:sub(33)
end
if at > now then
  -- Redis's clock went back, as it can in a failover. The past moves with it.
  local step, moved = at - now, {}
  for position = 1, #runs, 16 do
    local runAt, runAmount = unpack('<dd', runs, position)
    moved[#moved + 1] = pack('<dd', runAt - step, runAmount)
  end
  at, bannedUntil, runs = now, bannedUntil - step, table.concat(moved)
end`;

const SAVE = `
if bannedUntil - now > life then life = bannedUntil - now end
if life ~= lastLife then
  lastLife = life
  expiry = string.format('%d', (life < ${LONGEST_LIFE_MS} and life or ${LONGEST_LIFE_MS}) + ${EXPIRY_MARGIN_MS})
end
if bannedUntil > now or runs ~= '' then
  call('SET', key, pack('<dddd', at, amount, earlier, bannedUntil) .. runs, 'PX', expiry)
else
  call('SET', key, pack('<ddd', at, amount, earlier), 'PX', expiry)
end`;

function unpark(counter: string): string {
  return `${FIELDS} = _G.unpack(${counter})`;
}

/** Takes the counter of `KEYS[index]` in hand. */
export const HOLD = `
if KEYS[index] ~= key then
  if key and parked then parked[key] = { ${FIELDS} }
  elseif key then ${SAVE}
  end
  key = KEYS[index]
  if parked and parked[key] then ${unpark('parked[key]')}
  else ${LOAD}
  end
end`;

/** Writes every counter that is in hand or parked. */
export const SAVE_ALL = `
${SAVE}
if parked then
  parked[key] = nil
  for key, counter in pairs(parked) do
    ${unpark('counter')}
    ${SAVE}
  end
end`;
