"""The figures printed by Foulds & Frank."""

FOULDS_SETS = ("musk1", "musk2", "atoms", "bonds", "chains", "elephant", "fox", "tiger", "maron")

# Foulds & Frank 2010, Tables 2, 4, 6, 8 and 10: percent, in the order of FOULDS_SETS. Table 10 lacks maron.
ACCURACY = {
    "EM-DD": (85.4, 85.6, 72.2, 73.0, 73.5, 75.9, 60.3, 71.9, 93.4),
    "maxDD": (86.8, 85.7, 72.2, 73.9, 79.1, 81.9, 61.3, 75.4, 96.4),
    "PWDD Scaling First": (86.9, 86.3, 36.1, 52.1, 67.8, 78.5, 59.7, 72.0, 94.2),
    "PWDD Iterative": (86.5, 85.1, 42.9, 70.4, 65.2, 82.6, 62.3, 70.5, 94.4),
    "PWDD Scaling Last": (85.5, 84.9, 64.1, 73.2, 80.3, 82.6, 60.4, 71.4, 94.4),
    "PWDD No Scaling": (48.9, 62.7, 66.5, 66.5, 66.5, 56.4, 55.4, 49.9, 61.6),
    "maxDD, 3 bags": (87.0, 85.8, 71.5, 74.1, 79.2, 81.9, 60.8, 75.6, 96.4),
    "QuickDD No Scaling": (49.0, 62.0, 64.5, 73.6, 75.5, 72.7, 53.7, 60.0, 61.4),
    "QuickDD Scaling Only": (86.1, 86.1, 70.9, 74.0, 80.4, 80.7, 60.3, 74.3, 96.2),
    "QuickDD Iterative": (86.7, 87.4, 68.5, 76.7, 78.5, 81.1, 64.0, 75.1, 96.2),
    "EM-DD Scaling Only": (84.1, 83.7, 75.6, 71.8, 73.4, 76.2, 61.0, 72.5, 89.4),
    "QuickDD Scaling Once": (86.4, 87.2, 68.5, 76.7, 78.4, 81.8, 64.0, 75.5, 96.8),
    "No boosting": (86.4, 87.6, 68.5, 76.7, 78.4, 81.7, 64.0, 75.6),
    "10 rounds": (88.2, 88.1, 80.6, 80.8, 80.3, 84.5, 62.2, 81.1),
    "100 rounds, shrinkage 0.5": (89.8, 90.8, 84.7, 87.6, 84.6, 86.9, 64.4, 82.1),
}

# Tables 3, 5, 7 and 9: CPU time on a 3 GHz Pentium 4. For maron, Table 9 has 0.9s where the others have 1.2s.
TIME = {
    "EM-DD": "2.7m 29.6m 0.9s 6.4s 16.9s 20.1m 14.9m 9.5m 2.5s",
    "maxDD": "22.7m 23.6h 6.4m 49.8m 6.1h 12.7h 13.7h 6.2h 4.2m",
    "PWDD Scaling First": "9.1m 24.5h 27.4s 7.1m 32.8m 165.8h 19.7h 11.2h 1.3m",
    "PWDD Iterative": "6.6s 4.9m 1.9s 14.5s 27.0s 28.5m 1.9m 1.9m 4.0s",
    "PWDD Scaling Last": "2.8s 1.6m 0.8s 9.4s 21.3s 19.3m 2.3m 2.2m 1.2s",
    "PWDD No Scaling": "0.4s 36.1s 0.9s 7.7s 18.9s 6.1s 4.9s 3.8s 1.1s",
    "maxDD, 3 bags": "1.8m 4.2h 13.1s 3.2m 12.7m 19.5m 15.6m 8.8m 24.3s",
    "QuickDD No Scaling": "0.4s 36.2s 0.6s 4.5s 10.4s 3.1s 2.5s 1.9s 0.5s",
    "QuickDD Scaling Only": "8.2m 22.7h 58.0s 14.3m 55.4m 80.7h 29.3h 8.7h 55.7s",
    "QuickDD Iterative": "7.7s 6.0m 3.3s 49.9s 1.3m 10.6m 2.7m 1.5m 4.4s",
    "EM-DD Scaling Only": "36.2s 8.1m 0.3s 3.3s 12.0s 1.5h 16.5m 8.2m 0.9s",
    "QuickDD Scaling Once": "1.7s 4.2m 0.7s 5.0s 11.8s 4.8m 1.2m 39.7s 1.2s",
}
