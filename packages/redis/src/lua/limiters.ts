import { SLACK } from 'spillway/internal/core';
import { ALGORITHMS } from '../wire';

const SLIDING = ALGORITHMS['sliding-window'];
const FIXED = ALGORITHMS['fixed-window'];
const TOKEN = ALGORITHMS['token-bucket'];

/**
 * The twin of the core's limiters, and a test holds the two to the same answers. Redis builds every function
 * and table anew for each run, so the algorithms are branches and not objects.
 *
 * A counter has the latest `amount` with its time `at`, and for the sliding window the earlier `runs`, packed
 * as pairs of time and amount, with their sum in `earlier`. The terms are those of the claim in hand.
 */
export const LIMITERS = `
local algorithm, limit, window, capacity, cost

local function inUse(counter)
  if algorithm == ${SLIDING} then
    if counter.at + window <= now then
      counter.amount, counter.earlier, counter.runs = 0, 0, ''
    elseif counter.runs ~= '' then
      local runs, first = counter.runs, 1
      while first < #runs do
        local at, amount, following = unpack('<dd', runs, first)
        if at + window > now then break end
        counter.earlier, first = following < #runs and counter.earlier - amount or 0, following
      end
      if first > 1 then counter.runs = runs:sub(first) end
    end
    return counter.amount + counter.earlier
  elseif algorithm == ${FIXED} then
    return now < (math.floor(counter.at / window) + 1) * window and counter.amount or 0
  end
  return math.max(0, counter.amount - (now - counter.at) * limit / window)
end

-- Milliseconds until this much of what is in use has come back.
local function timeToFree(counter, excess)
  if algorithm == ${SLIDING} then
    for position = 1, #counter.runs, 16 do
      local at, amount = unpack('<dd', counter.runs, position)
      excess = excess - amount
      if excess <= 0 then return at + window - now end
    end
    return counter.at + window - now
  elseif algorithm == ${FIXED} then
    return (math.floor(now / window) + 1) * window - now
  end
  return excess <= ${SLACK} and 0 or excess * window / limit
end

local function waitFor(counter, used)
  if algorithm > ${TOKEN} then return timeToFree(counter, used) end
  if used + cost <= capacity then return 0 end
  if cost > capacity + ${SLACK} then return math.huge end
  local excess = used + cost - capacity
  if excess <= ${SLACK} then return 0 end
  return timeToFree(counter, algorithm == ${TOKEN} and excess or excess - ${SLACK})
end

-- Returns the cost now in use, the time until quota comes back, and the mark for giving it back.
local function take(counter, used)
  if algorithm ~= ${SLIDING} then
    counter.at, counter.amount = now, used + cost
    local reset = timeToFree(counter, used + cost)
    return used + cost, reset, algorithm == ${FIXED} and now or now + reset
  end
  local runsPerMs = 100 / window
  local was, is = counter.at * runsPerMs, now * runsPerMs
  if counter.amount > 0 and was < is - is % 1 then
    counter.runs = counter.runs .. pack('<dd', counter.at, counter.amount)
    counter.earlier, counter.amount = counter.earlier + counter.amount, 0
  end
  counter.at, counter.amount = now, counter.amount + cost
  used = counter.amount + counter.earlier
  return used, used == 0 and 0 or timeToFree(counter, ${SLACK}), now
end
`;

/** As `LIMITERS`, for undoing a `take`. Few runs need it, so it is set where it is used. */
export const GIVE_BACK = `
local function giveBack(counter, mark)
  local inLatest = true
  if algorithm == ${SLIDING} then
    local runsPerMs, runs = 100 / window, counter.runs
    local run = math.floor(mark * runsPerMs)
    inLatest = math.floor(counter.at * runsPerMs) == run
    for position = 1, inLatest and 0 or #runs, 16 do
      local at, amount, following = unpack('<dd', runs, position)
      if math.floor(at * runsPerMs) == run then
        local returned = math.min(cost, amount)
        counter.runs = runs:sub(1, position - 1) .. pack('<dd', at, amount - returned) .. runs:sub(following)
        counter.earlier = counter.earlier - returned
        break
      end
    end
  elseif algorithm == ${FIXED} then
    inLatest = counter.at < (math.floor(mark / window) + 1) * window
  elseif algorithm > ${TOKEN} then
    local bookedSince = counter.at + timeToFree(counter, counter.amount) - mark
    inLatest = math.abs(bookedSince) < timeToFree(counter, cost) / 2
  end
  if inLatest then counter.amount = math.max(0, counter.amount - cost) end
end
`;
