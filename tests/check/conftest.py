from ..run.conftest import in_a_folder_of_its_own

__all__ = ["in_a_folder_of_its_own"]
