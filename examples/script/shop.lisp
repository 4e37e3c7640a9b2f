; A shop that takes 100 orders a day for `days` days, and keeps only the last order of each customer.
; Returns its takings, its customers, and the label of the last order.

(set price (fn (quantity) (* quantity 3)))

(let make-till (fn ()
  (let total 0)
  (fn (amount) (set total (+ total amount)))))

(let make-order (fn (number customer)
  (let items (list))
  (while (< (len items) (% number 12))
    (push items (text "item " (len items) " for " customer)))
  (let order (table "label" (text "order " number " for " customer) "items" items))
  ; The order holds a closure that holds the order: a cycle, which counting would leak.
  (put order "quantity" (fn () (len (get order "items"))))
  ; A note is in a weak map, so it dies with the order although it names it.
  (note order (list order customer))
  order))

; This copy of `price` is made once, before any reload.
(let shop (table "price" price "till" (make-till)))
(let last-orders (table))
(let order nil)
(let number 0)

(while (< number (* days 100))
  (let customer (text "customer " (% number 47)))
  (set order (put last-orders customer (make-order number customer)))
  ((get shop "till") ((get shop "price") ((get order "quantity"))))
  (set number (+ number 1))
  (if (= (% number 100) 0) (yield) nil))

(list ((get shop "till") 0) (len last-orders) (get (get (note order) 0) "label"))
