-- The cases of the star suite: a name, and a statement on the next line.

-- year-revenue
SELECT sum(price * quantity * discount) FROM sales JOIN calendar USING (day) WHERE year = 2023 AND discount BETWEEN 0.05 AND 0.15 AND quantity < 7

-- weekend-months
SELECT month, sum(price * quantity) FROM sales JOIN calendar USING (day) WHERE weekend GROUP BY month ORDER BY month

-- brands-of-category
SELECT year, brand, sum(price * quantity) FROM sales JOIN calendar USING (day) JOIN products USING (product_id) JOIN stores USING (store_code) JOIN cities USING (city_id) WHERE category = 'category 7' AND region = 'region 2' GROUP BY year, brand ORDER BY year, brand

-- country-pairs
SELECT home.country, shop.country, count(*), sum(price * quantity) AS revenue FROM sales JOIN customers USING (customer_id) JOIN cities home ON home.city_id = home_id JOIN stores USING (store_code) JOIN cities shop ON shop.city_id = stores.city_id WHERE home.region = 'region 1' AND shop.region = 'region 1' GROUP BY ALL ORDER BY revenue DESC, 1, 2

-- profit
SELECT year, format, category, sum((price * (1 - discount) - cost) * quantity) FROM sales JOIN calendar USING (day) JOIN products USING (product_id) JOIN stores USING (store_code) GROUP BY ALL ORDER BY ALL

-- segments-and-guests
SELECT segment, born // 10 AS decade, count(*), avg(quantity) FROM sales LEFT JOIN customers USING (customer_id) GROUP BY ALL ORDER BY ALL

-- campaigns
SELECT campaign, count(*), sum(price * quantity) FROM sales JOIN promotions USING (product_id, day) GROUP BY campaign ORDER BY campaign

-- unpromoted
SELECT format, count(*) FROM sales s JOIN stores USING (store_code) WHERE NOT EXISTS (FROM promotions p WHERE p.product_id = s.product_id AND p.day = s.day) GROUP BY format ORDER BY format

-- staff-share
SELECT quantity, count_if(customer_id IN (SELECT customer_id FROM customers WHERE segment = 'staff')), count(*) FROM sales GROUP BY quantity ORDER BY quantity

-- top-products
SELECT product, brand, sum(price * quantity) AS revenue FROM sales JOIN products USING (product_id) GROUP BY ALL ORDER BY revenue DESC, product LIMIT 20

-- above-store-mean
SELECT count(*), sum(price) FROM sales s WHERE price > (SELECT 1.9 * avg(price) FROM sales o WHERE o.store_code = s.store_code)

-- customers-by-country
SELECT country, count(DISTINCT customer_id) FROM sales JOIN stores USING (store_code) JOIN cities USING (city_id) JOIN calendar USING (day) WHERE year = 2025 GROUP BY country ORDER BY country

-- dearest-sales
SELECT price * quantity AS amount, day, product, city FROM sales JOIN products USING (product_id) JOIN stores USING (store_code) JOIN cities USING (city_id) WHERE format = 'outlet' ORDER BY ALL DESC LIMIT 10
