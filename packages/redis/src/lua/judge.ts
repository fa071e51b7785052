import { SLACK } from 'spillway/internal/core';
import { ALGORITHMS, ANSWERS, Task } from '../wire';
import { GIVE_BACK, LIMITERS } from './limiters';
import { script, TIME_BYTES } from './script';

/** Redis may count an expiry from a moment a little before the script's `now`. */
const EXPIRY_MARGIN_MS = 10;

/** About 30,000 years. Redis refuses an expiry that does not fit in 64 bits. */
const LONGEST_LIFE_MS = 1e15;

/**
 * Format 1 of a counter is little-endian doubles: `at` and `amount`; then, if it has a ban or earlier runs,
 * `bannedUntil`, `earlier` and the runs. Each counter is read once in a batch, and written once at its end.
 */
const COUNTERS = `
local counters = {}

local function load(key)
  local value, at, amount, bannedUntil, earlier, runs = call('GET', key), 0, 0, 0, 0, ''
  local size = value and #value % 16 == 0 and #value or 0
  if size == 16 then
    at, amount = unpack('<dd', value)
  elseif size > 16 then
    at, amount, bannedUntil, earlier = unpack('<dddd', value)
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
  end
  local counter = { at = at, amount = amount, bannedUntil = bannedUntil, earlier = earlier, runs = runs, life = 0 }
  counters[key] = counter
  return counter
end

-- Milliseconds until the counter holds nothing.
local function lifeOf(counter, used)
  if used == 0 then return 0 end
  return algorithm == ${ALGORITHMS['sliding-window']} and counter.at - now + window or timeToFree(counter, used)
end
`;

const SAVE = `
local lastLife, expiry
for key, counter in pairs(counters) do
  local life, banned, value = counter.life, counter.bannedUntil - now
  if banned > life then life = banned end
  if life ~= lastLife then
    lastLife, expiry = life, string.format('%d', (life < ${LONGEST_LIFE_MS} and life or ${LONGEST_LIFE_MS}) + ${EXPIRY_MARGIN_MS})
  end
  if banned > 0 or counter.runs ~= '' then
    value = pack('<ddddc0', counter.at, counter.amount, counter.bannedUntil, counter.earlier, counter.runs)
  else
    value = pack('<dd', counter.at, counter.amount)
  end
  call('SET', key, value, 'PX', expiry)
end
`;

/** Does a batch of jobs in order, each as one step. `wire.ts` writes the request and reads the reply. */
export const JUDGE = script(`
${LIMITERS}
${COUNTERS}
local replies, waits, first, position = { stamp }, {}, 1, ${TIME_BYTES + 1}
while position < #request do
  local task, count, claims = unpack('<BH', request, position)
  local last, dryRun, maxWait, ban, counter, used = first + count - 1
  position = claims

  if task == ${Task.giveBack} then
    ${GIVE_BACK}
    local liftsBan, mark
    algorithm, liftsBan, limit, window, capacity, cost, mark, ban, position = unpack('<BBdddddd', request, position)
    counter = counters[KEYS[first]] or load(KEYS[first])
    giveBack(counter, mark)
    if liftsBan == 1 then counter.bannedUntil = 0 end
    counter.life = lifeOf(counter, inUse(counter))
  else
    -- Check every claim. An over one gets its time to retry, as a negative wait.
    for index = first, last do
      algorithm, dryRun, limit, window, capacity, cost, maxWait, ban, position = unpack('<BBdddddd', request, position)
      counter = counters[KEYS[index]] or load(KEYS[index])
      used = inUse(counter)
      local wait, banned = waitFor(counter, used), ban > 0 and counter.bannedUntil - now or 0
      if banned > 0 or wait > maxWait + ${SLACK} then
        if banned <= 0 and ban > 0 then counter.bannedUntil, banned = now + ban, ban end
        wait = -math.max(banned, wait - maxWait)
        if dryRun == 0 then task = ${Task.spendNothing} end
      elseif wait <= ${SLACK} or dryRun == 1 then
        wait = 0
      elseif task == ${Task.spendAll} then
        task = ${Task.spendTurns}
      end
      waits[index - first + 1] = wait
    end

    for index = first, last do
      if count > 1 then
        algorithm, dryRun, limit, window, capacity, cost, maxWait, ban, claims = unpack('<BBdddddd', request, claims)
        counter = counters[KEYS[index]]
        used = inUse(counter)
      end
      local answer, wait, reset, banned, mark = ${ANSWERS.indexOf('open')}, waits[index - first + 1], 0, 0, 0
      if wait < 0 then
        answer, wait, banned = ${ANSWERS.indexOf('over')}, -wait, ban > 0 and counter.bannedUntil - now or 0
      elseif task == ${Task.spendAll} or task == ${Task.spendTurns} and wait > 0 then
        answer, used, reset, mark = ${ANSWERS.indexOf('taken')}, take(counter, used)
      end
      counter.life = lifeOf(counter, used)
      replies[#replies + 1] = pack('<Bddddd', answer, wait, used, reset, banned, mark)
    end
  end
  first = last + 1
end
${SAVE}
return #replies > 1 and table.concat(replies) or stamp .. '.'
`);
