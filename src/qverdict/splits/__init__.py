"""From one table to the rows that every model of a fold shares: seeds, splits, scaling, SMOTE."""
