-- Writes Changes (store.py) if the metadata and the cases are as the worker last saw them.
-- ARGV: the key prefix, the lists and maps in MessagePack, the expected versions end to end,
-- the outbox entry, then each case's new state.

local prefix, changes, versions, outbox = ARGV[1], cmsgpack.unpack(ARGV[2]), ARGV[3], ARGV[4]
local metadata, ids = prefix .. "ledger", changes.case_ids

-- Lua can pass only so many arguments at once.
local CHUNK = 1000
local function chunk(list, from)
    return unpack(list, from, math.min(from + CHUNK - 1, #list))
end

local function add_scores(key, scores_and_ids)
    for from = 1, #scores_and_ids, CHUNK do
        redis.call("ZADD", key, chunk(scores_and_ids, from))
    end
end

local function push(list, first, second)
    list[#list + 1] = first
    list[#list + 1] = second
end

for field, expected in pairs(changes.expected_metadata) do
    if (redis.call("HGET", metadata, field) or "") ~= expected then
        return "metadata"
    end
end
local keys = {}
for i, id in ipairs(ids) do
    keys[i] = prefix .. "case:" .. id
end
for from = 1, #keys, CHUNK do
    for offset, state in ipairs(redis.call("MGET", chunk(keys, from))) do
        local at = 8 * (from + offset - 1)
        if (state and state:sub(2, 9) or "\0\0\0\0\0\0\0\0") ~= versions:sub(at - 7, at) then
            return "case"
        end
    end
end

-- A full Redis refuses a script only at its first write, and never a deletion, so this comes first.
redis.call("HSET", metadata, "format", changes.format)
for field, value in pairs(changes.metadata) do
    if value == "" then
        redis.call("HDEL", metadata, field)
    else
        redis.call("HSET", metadata, field, value)
    end
end

local open, ranked, timers = {}, {}, {}
for i, id in ipairs(ids) do
    local shard, due = changes.shards[i], changes.due[i]
    if due ~= "null" then
        push(open, keys[i], ARGV[4 + i])
        timers[shard] = timers[shard] or {}
        push(timers[shard], due, id)
        push(ranked, changes.risk[i], id)
    else
        redis.call("SET", keys[i], ARGV[4 + i], "PX", changes.keep_milliseconds)
        if shard >= 0 then
            redis.call("ZREM", prefix .. "due:" .. shard, id)
            redis.call("ZREM", prefix .. "risk", id)
        end
    end
end
for from = 1, #open, CHUNK do
    redis.call("MSET", chunk(open, from))
end
add_scores(prefix .. "risk", ranked)
for shard, members in pairs(timers) do
    add_scores(prefix .. "due:" .. shard, members)
end

for cell, change in pairs(changes.tally) do
    if redis.call("HINCRBY", prefix .. "tally", cell, change) == 0 then
        redis.call("HDEL", prefix .. "tally", cell)
    end
end
for key, name in pairs(changes.names) do
    if redis.call("HLEN", prefix .. "names") < changes.max_names then
        redis.call("HSET", prefix .. "names", key, name)
    end
end
if changes.outbox_key ~= "" then
    redis.call("HSET", prefix .. "outbox", changes.outbox_key, outbox)
end
return "done"
