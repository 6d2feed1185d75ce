name: citeseer
_target_: sheafpinn.data.published.planetoid
folder: CiteSeer
protocol: public  # or geom-gcn
