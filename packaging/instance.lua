-- Loads job-affinity for every job of an instance, once it is linked into Flux's shell/lua.d.
-- To name a site file, copy this file there instead and add: config = "/path/to/site.toml"

plugin.load { file = "@LIBDIR@/libjob_affinity.so", conf = { hooks = "@DATADIR@" } }
