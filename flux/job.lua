-- Loads job-affinity for one job:
--
--   flux run -o userrc=/path/to/job.lua -o gpu-affinity=per-task ...
--
-- Other jobs on the node may run under Flux's own binder, so GPU ids are read as it reads them.

local folder = debug.getinfo(1, "S").source:match("^@(.*)/") or "."
if folder:sub(1, 1) ~= "/" then
    folder = require("posix.unistd").getcwd() .. "/" .. folder
end
local library = folder .. "/../target/release/libjob_affinity.so"

plugin.load { file = library, conf = { scope = "job", hooks = folder } }
