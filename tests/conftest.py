import gc


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all the libraries and all the tests
