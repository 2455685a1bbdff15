-- Loads job-affinity for every job of an instance, once it is copied into Flux's shell/lua.d.
-- To name a site file, add to conf: config = "/path/to/site.toml"

local library = "@LIBDIR@/libjob_affinity.so"
-- A subinstance has loaded its own copy already. Without the library, Flux binds jobs itself.
local file = not shell.options["job-affinity-witness"] and io.open(library)
if file then
    file:close()
    plugin.load { file = library, conf = { hooks = "@DATADIR@" } }
end
