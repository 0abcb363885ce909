-- Runs some commands if the metadata and the cases are as the worker last saw them.
-- KEYS: the key prefix. A Cluster routes by it, and as no key has that name, it refuses the whole
-- script while the slot migrates.
-- ARGV: what to check and to count in MessagePack, the expected versions end to end, the cases'
-- keys, and then the commands end to end. Lua is slow, so it does little for each case.
--
-- Redis does not roll a script back. So when a command fails, it and those after it are kept in a
-- redo log, and no later write gets past that log until it has run.

local prefix, changes, versions = KEYS[1], cmsgpack.unpack(ARGV[1]), ARGV[2]
local metadata, redo, last_key = prefix .. "ledger", prefix .. "redo", 2 + #versions / 8

-- A command is a list, or the length of one that lies in ARGV. Returns the error, if one fails.
local function run(commands)
    -- A full Redis refuses a script only at its first write. This one shows that the log works.
    redis.call("HSET", redo, "commands", "")
    local at, failure, left = last_key, nil, {}
    local function words(command)
        if type(command) == "table" then
            return unpack(command)
        end
        return unpack(ARGV, at - command + 1, at)
    end
    for _, command in ipairs(commands) do
        at = at + (tonumber(command) or 0)
        if not failure then
            local reply = redis.pcall(words(command))
            failure = type(reply) == "table" and reply.err and reply
        end
        left[#left + 1] = failure and { words(command) } or nil
    end
    if failure then
        redis.call("HSET", redo, "commands", cmsgpack.pack(left))
    end
    return failure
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
local sub = string.sub
for from = 3, last_key, changes.chunk do
    local found = redis.call("MGET", unpack(ARGV, from, math.min(from + changes.chunk - 1, last_key)))
    for i = 1, #found do
        found[i] = found[i] and sub(found[i], 2, 9) or "\0\0\0\0\0\0\0\0"
    end
    if table.concat(found) ~= sub(versions, 8 * (from - 3) + 1, 8 * (from - 3 + #found)) then
        return "case"
    end
end

local commands = changes.commands
local function set_field(key, field, value, absent)
    commands[#commands + 1] = value == absent and { "HDEL", key, field } or { "HSET", key, field, value }
end

local tally, names, record = prefix .. "tally", prefix .. "names", prefix .. "record"
for cell, change in pairs(changes.tally) do
    set_field(tally, cell, (redis.call("HGET", tally, cell) or 0) + change, 0)
end
for cell, gains in pairs(changes.record) do
    local stored = redis.call("HGET", record, cell)
    local counts = stored and cmsgpack.unpack(stored) or {}
    for name, gain in pairs(gains) do
        local count = (counts[name] or 0) + gain
        counts[name] = count ~= 0 and count or nil
    end
    set_field(record, cell, next(counts) and cmsgpack.pack(counts) or "", "")
end
local room = next(changes.names) and changes.max_names - redis.call("HLEN", names)
for key, name in pairs(changes.names) do
    if room > 0 and not redis.call("HGET", names, key) then
        set_field(names, key, name)
        room = room - 1
    end
end
return run(commands) or "done"
