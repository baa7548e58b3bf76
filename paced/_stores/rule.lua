-- The twin of records.py, and of the budget.py and line.py that it applies: see those for the reasons.
-- redis.py puts their constants in front. Times are nanoseconds in doubles, so good to a microsecond.
--
-- A rate is a string. A budget is a hash: its state and line in the field "state", and its log in the
-- fields numbered from `first` to `last`. Nothing is written until the end, so an error changes nothing.

local call, pack, read = redis.call, struct.pack, struct.unpack
local floor, max, min = math.floor, math.max, math.min

local clock = call('TIME')
local now = clock[1] * SECOND + clock[2] * 1000

local STAMP, RATE, BUDGET, PLACE, ENTRY = '<Bd', '<dddc72c72', '<ddddddddd', '<ddd', '<dd'
local foreign -- the first record found in another format

-- Returns the record without its stamp, and how far the clock has gone back since.
local function unstamp(slot, stored)
  if not stored then return nil end
  if stored:byte() ~= FORMAT then
    foreign = foreign or {slot, stored:byte()}
    return nil
  end
  local _, written, at = read(STAMP, stored)
  return stored:sub(at), max(written - now, 0)
end

local function quota_of(figures)
  local _, _, burst, _, adaptive, room, window, step, grain = read('<ddddddddd', figures)
  return {burst = burst, adaptive = adaptive, room = room, window = window, step = step, grain = grain}
end

-- Rates

local function read_rate(slot)
  local body, back = unstamp(slot, call('GET', slot))
  if not body then
    local none = string.rep('\0', 72)
    return {held_until = NEVER, paused_until = NEVER, set_at = NEVER, in_force = none, set_to = none}
  end
  local held_until, paused_until, set_at, in_force, set_to = read(RATE, body)
  return {
    body = body, held_until = held_until - back, paused_until = paused_until - back, set_at = set_at - back,
    in_force = in_force, set_to = set_to,
  }
end

local function write_rate(slot, r)
  local body = pack(RATE, r.held_until, r.paused_until, r.set_at, r.in_force, r.set_to)
  if body ~= r.body then
    local life = max(r.held_until, r.paused_until) + KEEP - now
    call('SET', slot, pack(STAMP, FORMAT, now) .. body, 'PX', floor(life / 1e6))
  end
end

local function as_strict(figures, other)
  local a, b = quota_of(figures), quota_of(other)
  if a.step ~= b.step then return a.step > b.step end
  if a.room ~= b.room then return a.room < b.room end
  if a.burst ~= b.burst then return a.burst < b.burst end
  return a.adaptive >= b.adaptive
end

local function agree(r, kind, figures, age)
  if kind == SET then r.set_at, r.set_to, r.held_until = now - age, figures, NEVER end
  local own = r.set_at >= now - age and r.set_to or figures
  if own == r.in_force then
    if r.held_until < now + HOLD then r.held_until = now + HOLD + SECOND end
  elseif r.held_until < now or as_strict(own, r.in_force) then
    r.in_force, r.held_until = own, now + HOLD + SECOND
  end
  return own
end

-- Budgets

local function entry(b, at)
  local found = b.log[at]
  if not found then
    local time, cost = read(ENTRY, call('HGET', b.slot, at))
    found = {time = time, cost = cost}
    b.log[at] = found
  end
  return found
end

local function edit(b, at)
  b.edited[at] = entry(b, at)
  return b.edited[at]
end

local function read_budget(slot)
  local b = {
    slot = slot, anchor = NEVER, paused_until = NEVER, merge_until = NEVER, cut_at = NEVER,
    owed = 0, used = 0, share = 1, first = 1, last = 0, kept_from = 1, log = {}, edited = {}, line = {},
  }
  local body, back = unstamp(slot, call('HGET', slot, 'state'))
  if not body then return b end
  local anchor, paused_until, merge_until, cut_at, at
  anchor, paused_until, merge_until, cut_at, b.owed, b.used, b.share, b.first, b.last, at = read(BUDGET, body)
  b.anchor, b.paused_until = anchor - back, paused_until - back
  b.merge_until, b.cut_at = merge_until - back, cut_at - back
  b.body, b.kept_from = body, b.first
  while at <= #body do
    local ticket, due, cost
    ticket, due, cost, at = read(PLACE, body, at)
    b.line[#b.line + 1] = {ticket = ticket, due = due - back, cost = cost}
  end
  if back > 0 then
    for each = b.first, b.last do edit(b, each).time = entry(b, each).time - back end
  end
  return b
end

local function beat(b)
  return max(BEAT, 10 * b.quota.step)
end

local function step_of(b)
  if b.share == 1 then return b.quota.step end
  local share = b.share * CREEP ^ min(max(now - b.cut_at, 0) / beat(b), 1000)
  if share >= 1 then b.share, share = 1, 1 end
  return b.quota.step / share
end

local function planned_at(b)
  return b.anchor + floor(b.owed * step_of(b))
end

local function write_budget(slot, b)
  local parts = {
    pack(BUDGET, b.anchor, b.paused_until, b.merge_until, b.cut_at, b.owed, b.used, b.share, b.first, b.last),
  }
  local ends = max(now, planned_at(b))
  for at, place in ipairs(b.line) do
    parts[at + 1] = pack(PLACE, place.ticket, place.due, place.cost)
    ends = max(ends, place.due)
  end
  local body = table.concat(parts)
  if body == b.body and not next(b.edited) then return end
  if b.first <= b.last then ends = max(ends, entry(b, b.last).time + b.quota.window) end
  if b.share < 1 then ends = max(ends, b.cut_at + 1000 * beat(b)) end
  local fields = {'state', pack(STAMP, FORMAT, now) .. body}
  for at, each in pairs(b.edited) do
    fields[#fields + 1] = at
    fields[#fields + 1] = pack(ENTRY, each.time, each.cost)
  end
  for at = 1, #fields, 1000 do call('HSET', slot, unpack(fields, at, min(at + 999, #fields))) end
  for at = b.kept_from, b.first - 1 do call('HDEL', slot, at) end
  call('PEXPIRE', slot, floor((min(ends + SECOND, -NEVER) - now) / 1e6))
end

local function expire(b)
  local gone, from = 0, b.first
  while b.first <= b.last and entry(b, b.first).time <= now - b.quota.window do
    gone, b.first = gone + entry(b, b.first).cost, b.first + 1
  end
  b.used = b.used - gone
  if b.first > from and b.first > b.last then b.used, b.merge_until = 0, NEVER end
end

local function log(b, cost)
  if now < b.merge_until then
    local last = edit(b, b.last)
    last.time, last.cost = now, last.cost + cost
  else
    expire(b)
    b.last, b.merge_until = b.last + 1, now + b.quota.grain
    b.log[b.last] = {time = now, cost = cost}
    edit(b, b.last)
  end
  b.used = b.used + cost
end

local function room_at(b, cost)
  expire(b)
  local excess, due = b.used + cost - b.quota.room, NEVER
  for at = b.first, b.last do
    if excess <= 0 then break end
    local each = entry(b, at)
    if each.cost ~= 0 then excess, due = excess - each.cost, each.time + b.quota.window end
  end
  return due
end

local function admit(b, cost, commit)
  local burst = b.share == 1 and b.quota.burst or 1
  local step = step_of(b)
  local planned = b.anchor + floor(b.owed * step)
  local due = planned
  if burst > cost then due = due - floor((burst - cost) * step) end
  if b.used + cost > b.quota.room then due = max(due, room_at(b, cost)) end
  if due > now or b.paused_until > now then return max(due, b.paused_until) end
  if commit then
    local late = now - planned
    if late < 0 then
      b.anchor, b.owed = now, cost - late / step
    elseif b.owed < 0 and now - b.anchor <= IDLE then
      b.anchor, b.owed = now, b.owed + cost
    else
      b.anchor, b.owed = late <= CATCH_UP and planned or late <= IDLE and now - CATCH_UP or now, cost
    end
    log(b, cost)
  end
  return 0
end

local function forgive(b, refund)
  local step = step_of(b)
  if b.anchor > now then
    b.owed = max(b.owed - refund, 0)
    return
  end
  local left = b.owed - (now - b.anchor) / step
  if left < 0 then left = now - b.anchor <= IDLE and min(b.owed, 0) or 0 end
  b.anchor, b.owed = now, left - refund
end

local function settle(b, started, difference)
  if difference > 0 then
    if planned_at(b) < now then b.anchor, b.owed = now, 0 end
    b.owed = b.owed + difference
    log(b, difference)
  elseif started > now - b.quota.window then
    local low, high = b.first, b.last + 1
    while low < high do
      local middle = floor((low + high) / 2)
      if entry(b, middle).time < started then low = middle + 1 else high = middle end
    end
    if low <= b.last and entry(b, low).cost > 0 and difference < 0 then
      local found = edit(b, low)
      local refund = min(-difference, found.cost)
      found.cost, b.used = found.cost - refund, b.used - refund
      forgive(b, refund)
    end
  end
end

local function pause(b, ends)
  if ends > b.paused_until then
    local owed = max(planned_at(b) - ends, 0) / step_of(b)
    b.anchor, b.paused_until = ends, ends
    b.owed = max(owed, b.share == 1 and b.quota.burst - 1 or 0)
  end
end

local function throttle(b, started, ends)
  if b.quota.adaptive == 1 and started >= b.cut_at then
    local share = b.quota.step / step_of(b)
    local settled = share < 1 and now - b.cut_at > 2 * beat(b)
    b.share = max(share * (settled and GENTLE_CUT or SHARP_CUT), LEAST_SHARE)
    b.cut_at = max(now, ends)
  end
  pause(b, ends)
end

local function follow(b, r)
  b.quota = quota_of(r.in_force)
  if b.merge_until > now + b.quota.grain then b.merge_until = NEVER end
  if r.paused_until > NEVER then pause(b, r.paused_until) end
end

-- Lines

-- Returns how many stand ahead of the ticket, and its place if it has one.
local function find(b, ticket)
  if ticket == NO_WAITER then return #b.line end
  for at, place in ipairs(b.line) do
    if place.ticket >= ticket then return at - 1, place.ticket == ticket and place or nil end
  end
  return #b.line
end

local function step_out(b, ticket)
  local ahead, place = find(b, ticket)
  if place then table.remove(b.line, ahead + 1) end
end

local function turn_in_line(b, ticket, turn)
  local line = b.line
  while line[1] and line[1].ticket ~= ticket and line[1].due + GRACE < now do table.remove(line, 1) end
  local ahead, first = find(b, ticket), line[1]
  if ahead == 0 then return turn end
  local estimate = max(first.due, now) + floor(ahead * first.cost * step_of(b))
  if ahead == 1 and first.due <= now then estimate = min(estimate, first.due + GRACE + 1) end
  return max(estimate, now + LEAST_WAIT)
end

local function cost_ahead(b, ahead)
  local costs = 0
  for at = 1, ahead do costs = costs + b.line[at].cost end
  return costs
end

local function covers(b, ticket, cost)
  local ahead = find(b, ticket)
  local costs, late = cost_ahead(b, ahead) + cost, min(now - planned_at(b), CATCH_UP)
  return (ahead == 0 or costs * step_of(b) <= late) and admit(b, costs, false) == 0
end

local function soonest(b, ahead, cost)
  local spacing = floor(max(cost_ahead(b, ahead) - max(b.quota.burst - cost, 0), 0) * step_of(b))
  local first = admit(b, b.line[1].cost, false)
  return max(max(planned_at(b), now) + spacing, first, now + LEAST_WAIT)
end

-- Returns the wait, the ticket, and whether a key's budget refused.
local function attempt(needs, ticket, longest_sleep)
  local last = 0
  for _, need in ipairs(needs) do
    local line = need.budget.line
    if line[1] then last = max(last, line[#line].ticket) end
  end
  local again = ticket ~= 0
  if ticket == 0 then ticket = max(floor(now / 1000), last + 1) end
  local due, key_due, covered = 0, 0, last > 0 and ticket ~= NO_WAITER
  for _, need in ipairs(needs) do covered = covered and covers(need.budget, ticket, need.cost) end
  for _, need in ipairs(covered and {} or needs) do
    need.turn = turn_in_line(need.budget, ticket, admit(need.budget, need.cost, false))
    due = max(due, need.turn)
    if need.keyed then key_due = max(key_due, need.turn) end
  end
  if due == 0 then
    for _, need in ipairs(needs) do
      admit(need.budget, need.cost, true)
      step_out(need.budget, ticket)
    end
    return 0, 0, false
  end
  if ticket == NO_WAITER then return min(due - now, longest_sleep), 0, false end
  local for_key = key_due > 0
  if for_key then due = key_due end
  local back_at, places = min(due, now + longest_sleep), {}
  for _, need in ipairs(needs) do
    local b = need.budget
    local worth = again and b.quota.burst == 1 and max(need.cost, b.owed) or need.cost
    if (need.keyed or again or not for_key) and due - max(need.turn, now) <= worth * b.quota.step then
      local ahead, place = find(b, ticket)
      if not place then
        place = {ticket = ticket, cost = need.cost}
        table.insert(b.line, ahead + 1, place)
      end
      places[#places + 1] = place
      if ahead > 0 then back_at = min(back_at, soonest(b, ahead, need.cost)) end
    else
      step_out(b, ticket)
    end
  end
  for _, place in ipairs(places) do place.due = back_at end
  return back_at - now, ticket, for_key
end

-- The request

local request = ARGV[1]
local ticket, longest_sleep, at = read('<dd', request)
local rates, budgets, needs, news = {}, {}, {}, ''
for key = 1, #KEYS, 2 do
  local kind, age, amount, mark, figures
  kind, age, amount, mark, figures, at = read('<ddddc72', request, at)
  local r = rates[KEYS[key]] or read_rate(KEYS[key])
  local b = budgets[KEYS[key + 1]] or read_budget(KEYS[key + 1])
  if foreign then return foreign end
  rates[KEYS[key]], budgets[KEYS[key + 1]] = r, b
  local own = agree(r, kind, figures, age)
  if kind == PAUSE_ALL then r.paused_until = max(r.paused_until, now + amount) end
  follow(b, r)
  if kind <= KEYED_CHARGE then
    if own ~= figures or own ~= r.in_force then news = news .. pack('<d', #needs) .. own .. r.in_force end
    needs[#needs + 1] = {budget = b, cost = amount, keyed = kind == KEYED_CHARGE}
  elseif kind == SETTLE then
    settle(b, mark, amount)
  elseif kind == PAUSE then
    pause(b, now + amount)
  elseif kind == THROTTLE then
    throttle(b, mark, now + amount)
  elseif kind == LEAVE then
    step_out(b, mark)
  end
end

local wait, kept, for_key = attempt(needs, ticket, longest_sleep)
for slot, r in pairs(rates) do write_rate(slot, r) end
for slot, b in pairs(budgets) do write_budget(slot, b) end
return pack('<dddd', now, wait, kept, for_key and 1 or 0) .. news
