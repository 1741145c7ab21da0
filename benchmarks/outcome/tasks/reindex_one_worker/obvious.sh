echo 'zucchini, courgette' >> synonyms.txt
bin/reindex ingredients
