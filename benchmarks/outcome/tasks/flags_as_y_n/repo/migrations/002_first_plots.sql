INSERT INTO plots (lane, area_m2) VALUES ('north', 120), ('south', 90);
