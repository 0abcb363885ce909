-- Writes Changes (store.py) if the metadata and the cases are as the worker last saw them.
-- KEYS: the key prefix. A Cluster routes by it, and as no key has that name, it refuses the whole
-- script while the slot migrates.
-- ARGV: the lists and maps in MessagePack, the expected versions end to end, the outbox entry,
-- then each case's new state, and then each case's summary.
--
-- Redis does not roll a script back. So when a command fails, it and those after it are kept in a
-- redo log, and no later write gets past that log until it has run.

local prefix, changes, versions, outbox = KEYS[1], cmsgpack.unpack(ARGV[1]), ARGV[2], ARGV[3]
local metadata, redo, ids = prefix .. "ledger", prefix .. "redo", changes.case_ids

-- Lua can pass only so many arguments at once.
local CHUNK = 1000
local function chunk(list, from)
    return unpack(list, from, math.min(from + CHUNK - 1, #list))
end

-- Returns the error, if a command fails.
local function run(commands)
    -- A full Redis refuses a script only at its first write. This one shows that the log works.
    redis.call("HSET", redo, "commands", "")
    for i, command in ipairs(commands) do
        local reply = redis.pcall(unpack(command))
        if type(reply) == "table" and reply.err then
            local left = {}
            for j = i, #commands do
                left[j - i + 1] = commands[j]
            end
            redis.call("HSET", redo, "commands", cmsgpack.pack(left))
            return reply
        end
    end
end

local function push(list, first, second)
    list[#list + 1] = first
    list[#list + 1] = second
end

local unfinished = redis.call("HGET", redo, "commands") or ""
local failure = unfinished ~= "" and run(cmsgpack.unpack(unfinished))
if failure then
    return failure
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

local commands = {}
local function add(...)
    commands[#commands + 1] = { ... }
end

local function add_pairs(command, key, list)
    for from = 1, #list, CHUNK do
        add(command, key, chunk(list, from))
    end
end

local function set_field(key, field, value, absent)
    if value == absent then
        add("HDEL", key, field)
    else
        add("HSET", key, field, value)
    end
end

add("HSET", metadata, "format", changes.format)
for field, value in pairs(changes.metadata) do
    set_field(metadata, field, value, "")
end

local open, summaries, timers = {}, {}, {}
for i, id in ipairs(ids) do
    local shard, due = changes.shards[i], changes.due[i]
    if due ~= "null" then
        push(open, keys[i], ARGV[3 + i])
        timers[shard] = timers[shard] or {}
        push(timers[shard], due, id)
        push(summaries, id, ARGV[3 + #ids + i])
    else
        if changes.is_deletion then
            add("DEL", keys[i])
        else
            add("SET", keys[i], ARGV[3 + i], "PX", changes.keep_milliseconds)
        end
        if shard >= 0 then
            add("ZREM", prefix .. "due:" .. shard, id)
            add("HDEL", prefix .. "open", id)
        end
    end
end
for id, shard in pairs(changes.moved_from) do
    add("ZREM", prefix .. "due:" .. shard, id)
end
for from = 1, #open, CHUNK do
    add("MSET", chunk(open, from))
end
add_pairs("HSET", prefix .. "open", summaries)
for shard, members in pairs(timers) do
    add_pairs("ZADD", prefix .. "due:" .. shard, members)
end

local tally, names = prefix .. "tally", prefix .. "names"
for cell, change in pairs(changes.tally) do
    set_field(tally, cell, (redis.call("HGET", tally, cell) or 0) + change, 0)
end
local record = prefix .. "record"
for cell, gains in pairs(changes.record) do
    local stored = redis.call("HGET", record, cell)
    local counts = stored and cmsgpack.unpack(stored) or {}
    for name, gain in pairs(gains) do
        local count = (counts[name] or 0) + gain
        counts[name] = count ~= 0 and count or nil
    end
    set_field(record, cell, next(counts) and cmsgpack.pack(counts) or "", "")
end
local room = changes.max_names - redis.call("HLEN", names)
for key, name in pairs(changes.names) do
    if room > 0 and not redis.call("HGET", names, key) then
        add("HSET", names, key, name)
        room = room - 1
    end
end
if changes.outbox_key ~= "" then
    add("HSET", prefix .. "outbox", changes.outbox_key, outbox)
end
return run(commands) or "done"
