CREATE TABLE product (id integer PRIMARY KEY, name text NOT NULL, stock integer NOT NULL);
INSERT INTO product SELECT id, 'Product ' || id, id % 250 FROM generate_series(1, 1000) AS id;
