import pandas as pd
import pytest

from bowlab.experiments import collection_size


@pytest.mark.filterwarnings("ignore:.*DSC.* is not judged")
def test_size_is_judged_between_the_smallest_and_the_largest_set():
    levels = {1500: (0.30, 0.32, 0.33), 5000: (0.4, 0.9, 0.1), 15_000: (0.50, 0.505, 0.502)}
    methods = [("random", "single"), ("random", "mean"), ("split", "mean")]
    rows = [
        ("mine", run, size, *method, f1 + run / 50, 2 * f1)
        for size, each in levels.items()
        for method, f1 in zip(methods, each, strict=True)
        for run in range(3)
    ]
    columns = ["dataset", "run", "n_train", "sampling", "rule", "f1_micro", "f1_macro"]
    results = pd.DataFrame(rows, columns=columns)
    primary = collection_size.verdicts(results).query("primary").set_index("claim").estimate
    assert primary.to_dict() == {
        "fusion > single codebook": pytest.approx(0.5),
        "on a large set, Random > Split": pytest.approx(0.3),
        "Random's lead grows with size": pytest.approx(2.6),
        "fusion gains less on more images": pytest.approx(-1.5),
    }
    lead, gain = (axes.containers[0][0] for axes in collection_size.figure(results).axes)
    assert lead.get_ydata().tolist() == pytest.approx([-1, 80, 0.3])
    assert gain.get_ydata().tolist() == pytest.approx([2, 50, 0.5])
    assert collection_size.table(results)["Gain of fusion, macro F1"][0] == "4.00 ± 0.00"
