# Spack's modules exist only inside Spack.
# mypy: disable-error-code=import, allow-subclassing-any
from spack.package import EnvironmentModifications, depends_on, variant, version
from spack_repo.builtin.build_systems.makefile import MakefilePackage


class JobAffinity(MakefilePackage):
    """Binds each task of a job to the cores beside its GPUs"""

    # `spack dev-build` takes the source from the tree that has this file.
    has_code = False

    version("0.1.0")

    variant("slurm", default=False, description="Make the library a Slurm plugin too")

    depends_on("c", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("rust@1.100:", type="build")
    depends_on("hwloc@2.1:")
    depends_on("slurm", type="build", when="+slurm")

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        env.set("PREFIX", self.prefix)
        # Unset, it would find the machine's own headers.
        env.set("SLURM_PREFIX", self.spec["slurm"].prefix if self.spec.satisfies("+slurm") else self.prefix)
        # Objects from another spec's build would keep its libraries.
        env.set("CARGO_TARGET_DIR", f"target/spack-{self.spec.dag_hash(7)}")
